// Large blocks come fresh from the system, and faulting them in 4 KB at a time can take longer than
// the kernel that fills them.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace usvs {

constexpr int64_t kLargeBytes = 4 << 20;

// Only advice: a system without transparent huge pages ignores it.
inline void prefer_huge_pages(uintptr_t address, int64_t bytes) {
  if (bytes < kLargeBytes) return;
  const uintptr_t start = address - address % getpagesize();
  madvise(reinterpret_cast<void*>(start), address + bytes - start, MADV_HUGEPAGE);
}

}  // namespace usvs
