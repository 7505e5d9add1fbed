// Runs the kernel calls that backends.py sends on stdin, and sends their tensors back.
// Each tensor gets a block of exactly its own size, so that a sanitizer sees any step outside it.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <tuple>
#include <vector>

#include "kernels.h"

namespace usvs::BACKEND {
KERNELS(USVS_DECLARE)
}

namespace {

using namespace usvs;

std::vector<std::vector<char>> tensors;
std::vector<void*> scratch;

template <class T>
constexpr bool kIsTensors = false;
template <size_t N>
constexpr bool kIsTensors<std::array<Tensor, N>> = true;

template <class T>
T receive() {
  if constexpr (std::is_same_v<T, Tensor>) {
    const auto [bytes, dtype, n, c, h, w, sn, sc, sh, sw] = receive<std::array<int64_t, 10>>();
    if (bytes < 0) return {};
    char* data = tensors.emplace_back(bytes).data();
    std::cin.read(data, bytes);
    return {data, DType(dtype), n, c, h, w, sn, sc, sh, sw};
  } else if constexpr (kIsTensors<T>) {
    T several;
    for (Tensor& tensor : several) tensor = receive<Tensor>();
    return several;
  } else {
    std::conditional_t<std::is_integral_v<T>, int64_t, T> value;
    std::cin.read(reinterpret_cast<char*>(&value), sizeof(value));
    return value;
  }
}

// Aligned as torch's CUDA memory is, and as full of rubbish.
uintptr_t allocate(int64_t bytes) {
  if (posix_memalign(&scratch.emplace_back(), 256, bytes)) std::abort();
  return reinterpret_cast<uintptr_t>(std::memset(scratch.back(), 0x7f, bytes));
}

template <class... Parameters>
void call(void (*kernel)(const Context&, Parameters...)) {
  const std::tuple arguments{receive<int>(), receive<std::decay_t<Parameters>>()...};
  const auto run = [kernel](int threads, const auto&... rest) {
    kernel(Context{threads, 0, 0, allocate}, rest...);
  };
  std::apply(run, arguments);
  for (const auto& tensor : tensors) std::cout.write(tensor.data(), tensor.size());
  std::cout.flush();
  for (void* memory : scratch) std::free(memory);
  tensors.clear(), scratch.clear();
}

}  // namespace

int main() {
  for (std::string name; std::getline(std::cin, name);) {
#define DISPATCH(kernel) \
  if (name == #kernel) call(usvs::BACKEND::kernel);
    KERNELS(DISPATCH)
  }
}
