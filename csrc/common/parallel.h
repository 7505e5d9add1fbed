// Threads and scratch memory for CPU kernels. The threads are OpenMP's, a pool shared with torch.
#pragma once

#include <omp.h>

#include <exception>
#include <memory>
#include <new>

#include "common/pages.h"
#include "common/tensor.h"

namespace usvs {

// Uninitialised memory, aligned for any vector.
template <class T>
class Buffer {
 public:
  explicit Buffer(int64_t count)
      : memory_(static_cast<T*>(::operator new(count * sizeof(T), kAlignment))) {
    prefer_huge_pages(reinterpret_cast<uintptr_t>(get()), count * sizeof(T));
  }
  T* get() const { return memory_.get(); }
  T& operator[](int64_t i) const { return memory_.get()[i]; }

 private:
  static constexpr std::align_val_t kAlignment{64};
  struct Free {
    void operator()(T* memory) const { ::operator delete(memory, kAlignment); }
  };
  std::unique_ptr<T, Free> memory_;
};

// Splits [0, count) into one range for each thread and calls body(begin, end). `cost` is about
// the number of values that one item touches; a job too small to repay the wake-up stays here.
template <class F>
void parallel_for(const Context& context, int64_t count, int64_t cost, F body) {
  constexpr int64_t kLeastWork = 8192;
  const int threads = lesser<int64_t>(context.threads, lesser(count, count * cost / kLeastWork));
  if (threads <= 1) {
    if (count > 0) body(0, count);
    return;
  }
  std::exception_ptr failure;
  // The whole team is asked for, because libgomp ends the threads that a smaller team leaves out.
#pragma omp parallel num_threads(context.threads)
  {
    const int64_t team = lesser(threads, omp_get_num_threads()), me = omp_get_thread_num();
    try {
      if (me < team) body(count * me / team, count * (me + 1) / team);
    } catch (...) {
#pragma omp critical
      failure = std::current_exception();
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace usvs
