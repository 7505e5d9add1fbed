// The transforms of a fast dense 7x7 convolution. A 4x4 tile of output takes 121 products for each
// pair of channels in place of 784; the products themselves are one batched matrix product.
#pragma once

#include "common/tensor.h"

namespace usvs {

// In the order of Transform in usvs_ext/ops/conv7x7.py.
enum class Transform : int { input, output, filter, flipped_filter };

namespace signature {

// map is float32 (N, C, H, W), or a filter (out, in, 7, 7), which is one tile for each `out`.
// tiles is float32 (121, tiles, C) with contiguous channels. It holds whole rows of tiles from
// `first_row` on, counted through the images.
using to_tiles = void(const Context&, const Tensor& map, int transform, int64_t first_row,
                      const Tensor& tiles);

// The transpose of to_tiles for `output` and `filter`. bias is absent or (1, C).
using from_tiles = void(const Context&, const Tensor& tiles, int transform, const Tensor& bias,
                        int64_t first_row, const Tensor& map);

// The whole convolution, for very few channels. bias is absent or (out).
using thin_conv = void(const Context&, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       const Tensor& out);

// grad_weight is (N, out * in, 7, 7), for the caller to sum over N.
using thin_conv_filter_gradient = void(const Context&, const Tensor& grad, const Tensor& x,
                                       const Tensor& grad_weight);

}  // namespace signature
}  // namespace usvs
