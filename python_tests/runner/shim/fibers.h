// Runs a CUDA launch on one host thread: blocks in a shuffled order, and each block's threads as
// fibers that give way only where they must wait, or at an atomic.
#pragma once

#include <cstdint>
#include <functional>

struct dim3 {
  unsigned x;
  dim3(unsigned x = 1) : x(x) {}
};

extern dim3 threadIdx, blockIdx, blockDim;

namespace shim {

extern int launches;  // of kernels and memsets

[[noreturn]] void fail(const char* reason);

void run(unsigned blocks, unsigned threads, const std::function<void()>& kernel);

// Whether the environment's SKIP_BARRIER names this "file:line".
bool skipped(const char* place);

// Every thread of the block must arrive, and from the same place.
void block_barrier(const char* place);

// Every lane of the warp must arrive. Gives the 32 values that they brought.
const uint64_t* exchange(unsigned mask, uint64_t value);

void give_way();

}  // namespace shim
