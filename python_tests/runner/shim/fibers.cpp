// The order is meant to be unkind: a released warp goes on at once, so that it gets as far ahead of
// the others as the barriers allow. This file is built without sanitizers, which would misread the
// jumps between stacks.
#include "fibers.h"

#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

dim3 threadIdx, blockIdx, blockDim;

namespace shim {

int launches;

namespace {

constexpr int kMostThreads = 1024, kWarp = 32, kStackBytes = 1 << 17;

using Place = void* [5];

struct Warp {
  int arrived, turn;
  uint64_t values[2][kWarp];  // a lane may start the next exchange while others read this one
};

Place scheduler, fibers[kMostThreads];
Warp warps[kMostThreads / kWarp];
std::vector<int> ready;
std::minstd_rand chance(1);
const std::function<void()>* current_kernel;
const char* barrier_place;
int block_size, at_barrier, finished, fibers_made;

__attribute__((noipa)) void jump(void** to) { __builtin_longjmp(to, 1); }

// Far quicker than swapcontext, which makes a system call.
__attribute__((noipa)) void switch_to(void** to, void** from) {
  if (!__builtin_setjmp(from)) jump(to);
}

void wait() { switch_to(scheduler, fibers[threadIdx.x]); }

void release(int first, int count) {
  for (int i = 0; i < count; ++i) ready.push_back(first + i);
  std::shuffle(ready.end() - count, ready.end(), chance);
}

void serve() {
  for (wait();; ++finished, wait()) (*current_kernel)();
}

__attribute__((noipa)) void make_fiber() {
  static ucontext_t start;
  static char stacks[kMostThreads][kStackBytes];
  getcontext(&start);
  start.uc_stack = {stacks[fibers_made], 0, kStackBytes};
  makecontext(&start, serve, 0);
  threadIdx.x = fibers_made++;
  if (!__builtin_setjmp(scheduler)) setcontext(&start);
}

}  // namespace

void fail(const char* reason) {
  std::fprintf(stderr, "block %u, thread %u: %s\n", blockIdx.x, threadIdx.x, reason);
  std::_Exit(1);
}

void run(unsigned blocks, unsigned threads, const std::function<void()>& kernel) {
  if (blocks < 1 || blocks > INT32_MAX || threads < 1 || threads > kMostThreads) {
    fail("the launch is outside CUDA's limits");
  }
  while (fibers_made < int(threads)) make_fiber();
  ++launches;
  current_kernel = &kernel, blockDim.x = block_size = threads;
  std::vector<unsigned> order(blocks);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), chance);
  for (const unsigned block : order) {
    blockIdx.x = block, finished = 0;
    for (release(0, threads); !ready.empty(); switch_to(fibers[threadIdx.x], scheduler)) {
      threadIdx.x = ready.back();
      ready.pop_back();
    }
    if (finished < block_size) fail("some threads wait for others that never come");
  }
}

bool skipped(const char* place) {
  static const char* wanted = std::getenv("SKIP_BARRIER");
  if (!wanted) return false;
  const std::string_view path(place);
  return path.substr(path.rfind('/') + 1) == wanted;
}

void block_barrier(const char* place) {
  if (at_barrier && std::string_view(place) != barrier_place) fail("threads at different barriers");
  barrier_place = place;
  if (++at_barrier == block_size) at_barrier = 0, release(0, block_size);
  wait();
}

const uint64_t* exchange(unsigned mask, uint64_t value) {
  if (mask != 0xffffffff) fail("only whole warps are emulated");
  Warp& warp = warps[threadIdx.x / kWarp];
  uint64_t* values = warp.values[warp.turn];
  values[threadIdx.x % kWarp] = value;
  if (++warp.arrived == kWarp) {
    warp.arrived = 0, warp.turn ^= 1;
    release(threadIdx.x / kWarp * kWarp, kWarp);
  }
  wait();
  return values;
}

void give_way() {
  ready.push_back(threadIdx.x);
  std::swap(ready.back(), ready[chance() % ready.size()]);
  wait();
}

}  // namespace shim
