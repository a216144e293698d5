#pragma once

#include <sys/mman.h>

#include <cstring>
#include <memory>

namespace null_gpu {

/// Makes host memory read as zeros. Whole pages are given back to the kernel, and so cost nothing.
inline void blank(void* start, std::size_t bytes) {
  constexpr std::size_t kPage = 4096;
  constexpr std::size_t kFewBytes = 1 << 20;
  void* pages = start;
  std::size_t rest = bytes;
  if (bytes < kFewBytes || std::align(kPage, kPage, pages, rest) == nullptr ||
      madvise(pages, rest - (rest % kPage), MADV_DONTNEED) != 0) {
    std::memset(start, 0, bytes);
    return;
  }
  std::memset(start, 0, bytes - rest);
  std::memset(static_cast<char*>(start) + bytes - (rest % kPage), 0, rest % kPage);
}

}  // namespace null_gpu
