// As much of CUDA as the kernels use, on the fibers of fibers.h.
#pragma once

#include <chrono>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "common/half.h"
#include "fibers.h"

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ static  // blocks run one at a time

#define SHIM_TEXT(value) #value
#define SHIM_PLACE(line) __FILE__ ":" SHIM_TEXT(line)
#define __syncthreads() \
  (shim::skipped(SHIM_PLACE(__LINE__)) ? void() : shim::block_barrier(SHIM_PLACE(__LINE__)))
#define __syncwarp() (shim::skipped(SHIM_PLACE(__LINE__)) ? void() : void(shim::exchange(~0u, 0)))

using std::exp;

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

struct alignas(8) uint2 {
  unsigned x, y;
};

inline float rsqrtf(float value) { return 1 / std::sqrt(value); }
inline float __uint_as_float(unsigned bits) { return usvs::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return usvs::bit_cast<unsigned>(value); }
inline int64_t clock64() { return std::chrono::steady_clock::now().time_since_epoch().count(); }
inline int __clz(unsigned bits) { return bits ? __builtin_clz(bits) : 32; }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }

namespace shim {

inline int lane() { return threadIdx.x % 32; }

template <class T>
T from_lane(unsigned mask, T value, int source) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(T));
  std::memcpy(&value, &exchange(mask, bits)[source], sizeof(T));
  return value;
}

}  // namespace shim

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int step) {
  return shim::from_lane(mask, value, shim::lane() ^ step);
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, int step) {
  return shim::from_lane(mask, value, shim::lane() - (shim::lane() >= step ? step : 0));
}

inline unsigned __ballot_sync(unsigned mask, bool truth) {
  const uint64_t* votes = shim::exchange(mask, truth);
  unsigned bits = 0;
  for (int i = 0; i < 32; ++i) bits |= votes[i] << i;
  return bits;
}

template <class T>
T atomicAdd(T* address, T value) {
  shim::give_way();
  return std::exchange(*address, *address + value);
}

template <class T>
T atomicMin(T* address, T value) {
  shim::give_way();
  return std::exchange(*address, value < *address ? value : *address);
}

inline int atomicCAS(int* address, int expected, int value) {
  shim::give_way();
  return std::exchange(*address, *address == expected ? value : *address);
}

enum cudaError_t {
  cudaSuccess,
  cudaErrorInsufficientDriver,
  cudaErrorNoKernelImageForDevice,
  cudaErrorUnsupportedPtxVersion
};
enum cudaDeviceAttr { cudaDevAttrMultiProcessorCount };
using cudaStream_t = struct Stream*;

struct cudaFuncAttributes {
  int ptxVersion;
};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "emulated"; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

// A small chip, so that small tests meet both a split reduction and a whole one.
inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int) {
  const char* count = std::getenv("MULTIPROCESSORS");
  *value = count ? std::atoi(count) : 4;
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel*) {
  attributes->ptxVersion = 80;
  return cudaSuccess;
}

inline cudaError_t cudaMemsetAsync(void* memory, int value, size_t bytes, cudaStream_t) {
  ++shim::launches;
  std::memset(memory, value, bytes);
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ...) <= 4096, "CUDA's limit on a kernel's parameters");
  shim::run(config->gridDim.x, config->blockDim.x, [&] { kernel(arguments...); });
  return cudaSuccess;
}
