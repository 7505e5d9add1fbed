// A whole image as dense values of the type of computation.
#pragma once

#include "common/copy.h"
#include "common/parallel.h"

namespace usvs::USVS_ISA {

// One image in (C, H, W) order, or in (H, W, C) if `by_pixel`. It is the user's own memory where
// that already has the form, and else scratch that load() fills and save() writes back.
template <class Real>
class Staged {
 public:
  Staged(const Tensor& tensor, int64_t n, bool by_pixel)
      : image_(tensor.channels(n, 0, tensor.c)),
        dense_(by_pixel ? scratch_like<Real>(image_, nullptr, 1, image_.w * image_.c, image_.c)
                        : scratch_like<Real>(image_, nullptr, image_.pixels(), image_.w, 1)),
        in_place_(image_.dtype == dense_.dtype && (image_.c == 1 || image_.sc == dense_.sc) &&
                  (image_.h == 1 || image_.sh == dense_.sh) &&
                  (image_.w == 1 || image_.sw == dense_.sw)),
        scratch_(in_place_ ? 0 : image_.numel()) {
    dense_.data = in_place_ ? image_.data : reinterpret_cast<char*>(scratch_.get());
  }

  Real* get() const { return dense_.at<Real>(); }

  const Real* load() const {
    if (!in_place_) copy(dense_, image_);
    return get();
  }

  void save() const {
    if (!in_place_) copy(image_, dense_);
  }

 private:
  Tensor image_, dense_;
  bool in_place_;
  Buffer<Real> scratch_;
};

// Calls body(context, n) for each image. Threads take whole images when that keeps them all busy,
// and else the body is given them to share one image.
template <class F>
void for_images(const Context& context, const Tensor& x, F body) {
  const Context alone;
  const bool by_image = x.n % context.threads == 0 || x.n >= 4 * context.threads;
  parallel_for(by_image ? context : alone, x.n, x.c * x.pixels(), [&](int64_t begin, int64_t end) {
    for (int64_t n = begin; n < end; ++n) body(by_image ? alone : context, n);
  });
}

}  // namespace usvs::USVS_ISA
