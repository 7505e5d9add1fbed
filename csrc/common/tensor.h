// The strided view of memory that every kernel takes. Python owns the memory and has checked it.
#pragma once

#include <cstdint>
#include <functional>

#ifdef __CUDACC__
#define USVS_HD __host__ __device__ __forceinline__
#else
#define USVS_HD inline
#endif

namespace usvs {

// In the order of DTYPES in usvs_ext/native/.
enum class DType : int { f32, f64, f16, bf16, u8, i32 };

USVS_HD int size_of(DType type) {
  return type == DType::f64                          ? 8
         : type == DType::u8                         ? 1
         : type == DType::f16 || type == DType::bf16 ? 2
                                                     : 4;
}

template <class T>
USVS_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
USVS_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

USVS_HD constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
USVS_HD constexpr int64_t round_up(int64_t a, int64_t b) { return ceil_div(a, b) * b; }

// Four dimensions, named N, C, H, W. Strides count elements. An absent tensor has no data.
struct Tensor {
  char* data;
  DType dtype;
  int64_t n, c, h, w;
  int64_t sn, sc, sh, sw;

  USVS_HD int64_t pixels() const { return h * w; }
  USVS_HD int64_t numel() const { return n * c * h * w; }
  USVS_HD bool channels_last() const { return sc == 1 && c > 1; }

  // Whether a plane's pixels are evenly spaced, and by how much.
  USVS_HD bool flat() const { return h == 1 || w == 1 || sh == w * sw; }
  USVS_HD int64_t pixel_stride() const { return w == 1 ? sh : sw; }

  USVS_HD int64_t offset(int64_t in, int64_t ic, int64_t y = 0, int64_t x = 0) const {
    return in * sn + ic * sc + y * sh + x * sw;
  }

  template <class T>
  USVS_HD T* at(int64_t in = 0, int64_t ic = 0, int64_t y = 0, int64_t x = 0) const {
    return reinterpret_cast<T*>(data) + offset(in, ic, y, x);
  }

  // `count` channels of one image.
  USVS_HD Tensor channels(int64_t in, int64_t first, int64_t count) const {
    return {data + offset(in, first) * size_of(dtype), dtype, 1, count, h, w, sn, sc, sh, sw};
  }

  USVS_HD Tensor window(int64_t y, int64_t x, int64_t height, int64_t width) const {
    return {data + offset(0, 0, y, x) * size_of(dtype), dtype, n, c, height, width, sn, sc, sh, sw};
  }
};

constexpr const char* kRebuildAdvice =
    "With nvcc on PATH, run this in the source folder on the machine with the GPU: "
    "USVS_CUDA=ON pip install --force-reinstall --no-deps --no-cache-dir .";

// Where a kernel runs. CPU kernels read `threads` and CUDA kernels the rest.
struct Context {
  int threads = 1;
  int device = 0;
  uintptr_t stream = 0;
  // Device memory from torch's allocator, valid for the work that this call puts on the stream.
  std::function<uintptr_t(int64_t bytes)> allocate;
};

}  // namespace usvs
