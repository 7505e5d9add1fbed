// What every CUDA kernel and launcher uses. Launches go on the caller's stream and never wait, and
// scratch comes from the caller's allocator, so that any call can be captured in a graph.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <stdexcept>
#include <string>
#include <type_traits>

#include "common/tensor.h"

#define USVS_DEVICE __device__ __forceinline__

namespace usvs::cuda {

constexpr int kWarp = 32, kThreads = 256;
constexpr unsigned kAllLanes = 0xffffffff;

// The type in which values stored as T are computed.
template <class T>
using RealOf = std::conditional_t<std::is_same_v<T, double>, double, float>;

// Calls body(T{}) with the type that a float tensor holds.
template <class F>
void with_type(DType dtype, F body) {
  if (dtype == DType::f32) body(float{});
  if (dtype == DType::f64) body(double{});
  if (dtype == DType::f16) body(__half{});
  if (dtype == DType::bf16) body(__nv_bfloat16{});
}

// The same for the kernels that run on tensor cores.
template <class F>
void with_tensor_core_type(DType dtype, F body) {
  if (dtype == DType::f64) throw std::invalid_argument("usvs-ext: tensor cores take no float64");
  if (dtype == DType::f32) body(float{});
  if (dtype == DType::f16) body(__half{});
  if (dtype == DType::bf16) body(__nv_bfloat16{});
}

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that it isn't reported again by the next call
  const bool wrong_build = status == cudaErrorNoKernelImageForDevice ||
                           status == cudaErrorUnsupportedPtxVersion ||
                           status == cudaErrorInsufficientDriver;
  throw std::runtime_error(std::string("usvs-ext: CUDA error: ") + cudaGetErrorString(status) +
                           (wrong_build ? std::string(". ") + kRebuildAdvice : ""));
}

// A newer GPU can run a kernel that was built for one whose tensor cores don't take T.
template <class T, class Kernel>
void require_tensor_cores(Kernel kernel) {
  constexpr int kLeastArchitecture = std::is_same_v<T, __half> ? 75 : 80;
  cudaFuncAttributes built;
  check(cudaFuncGetAttributes(&built, kernel));
  if (built.ptxVersion < kLeastArchitecture) check(cudaErrorNoKernelImageForDevice);
}

class Device {
 public:
  explicit Device(const Context& context)
      : context_(context), stream_(reinterpret_cast<cudaStream_t>(context.stream)) {
    check(cudaSetDevice(context.device));
  }

  int multiprocessors() const {
    int count = 0;
    check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, context_.device));
    return count;
  }

  template <class T>
  T* scratch(int64_t count) const {
    return reinterpret_cast<T*>(context_.allocate(count * sizeof(T)));
  }

  // A dense channels-last map with the type and size of `like`.
  Tensor scratch_map(const Tensor& like, int64_t channels) const {
    const int64_t row = like.w * channels, image = like.h * row;
    char* memory = scratch<char>(like.n * image * size_of(like.dtype));
    return {memory, like.dtype, like.n, channels, like.h, like.w, image, 1, row, channels};
  }

  template <class T>
  T* zeros(int64_t count) const {
    T* memory = scratch<T>(count);
    if (count > 0) check(cudaMemsetAsync(memory, 0, count * sizeof(T), stream_));
    return memory;
  }

  template <class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), int64_t blocks, int threads,
              const Arguments&... arguments) const {
    if (blocks > INT32_MAX) throw std::length_error("usvs-ext: too large for one CUDA launch");
    if (blocks == 0) return;
    cudaLaunchConfig_t config = {};
    config.gridDim = dim3(blocks), config.blockDim = dim3(threads), config.stream = stream_;
    check(cudaLaunchKernelEx(&config, kernel, arguments...));
  }

  // One thread for each item, numbered by item_index().
  template <class Kernel, class... Arguments>
  void for_items(Kernel kernel, int64_t items, const Arguments&... arguments) const {
    launch(kernel, ceil_div(items, kThreads), kThreads, arguments...);
  }

 private:
  const Context& context_;
  const cudaStream_t stream_;
};

USVS_DEVICE int64_t item_index() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }
USVS_DEVICE int lane() { return threadIdx.x % kWarp; }
USVS_DEVICE int warp() { return threadIdx.x / kWarp; }

// Takes the fastest-changing digit, of the given base, off an index.
USVS_DEVICE int64_t take(int64_t& index, int64_t base) {
  const int64_t rest = index / base, digit = index - rest * base;
  index = rest;
  return digit;
}

template <class Real>
USVS_DEVICE Real sigmoid(Real x) {
  return 1 / (1 + exp(-x));
}

// The whole warp must ask for these two.
template <class V>
USVS_DEVICE V sum_over_warp(V value) {
#pragma unroll
  for (int step = kWarp / 2; step > 0; step /= 2) value += __shfl_xor_sync(kAllLanes, value, step);
  return value;
}

USVS_DEVICE int sum_through_lane(int value) {
#pragma unroll
  for (int step = 1; step < kWarp; step *= 2) {
    const int earlier = __shfl_up_sync(kAllLanes, value, step);
    if (lane() >= step) value += earlier;
  }
  return value;
}

// The stretch of neighbouring lanes that hold this lane's key. The whole warp must ask.
struct Run {
  int before, length;  // lanes before this one; lanes from this one on

  template <class Key>
  static USVS_DEVICE Run of(Key key) {
    const Key previous = __shfl_up_sync(kAllLanes, key, 1);
    const unsigned starts = __ballot_sync(kAllLanes, lane() == 0 || key != previous);
    const unsigned later = starts >> lane() >> 1;
    return {__clz(starts << (kWarp - 1 - lane())), later ? __ffs(later) : kWarp - lane()};
  }
};

}  // namespace usvs::cuda
