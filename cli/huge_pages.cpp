// Gives the heap huge pages. LibTorch's start-up and its graphs make millions of small allocations, and faulting
// those in 4 KiB at a time takes a large part of a run.
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

namespace {

constexpr int kHeapBytes = 1 << 30;  // Addresses, which cost nothing until they are used.
constexpr int kUsualPadding = 128 << 10;

bool is_unlimited(int resource) {
  rlimit limit{};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY;
}

// Where any of this fails, the heap is as it would have been. There is no other thread yet.
// NOLINTBEGIN(concurrency-mt-unsafe)
void grow_heap_in_huge_pages() {
  if (!is_unlimited(RLIMIT_DATA) || !is_unlimited(RLIMIT_AS)) return;
  auto* start = static_cast<char*>(sbrk(0));
  mallopt(M_TRIM_THRESHOLD, kHeapBytes + (kHeapBytes / 2));
  mallopt(M_TOP_PAD, kHeapBytes);
  void* volatile first = std::malloc(1);
  std::free(first);
  mallopt(M_TOP_PAD, kUsualPadding);
  madvise(start, static_cast<std::size_t>(static_cast<char*>(sbrk(0)) - start), MADV_HUGEPAGE);
}
// NOLINTEND(concurrency-mt-unsafe)

// The loader runs this before any library's initializers.
[[gnu::section(".preinit_array"), gnu::used]] constexpr auto kBeforeLibTorch = &grow_heap_in_huge_pages;

}  // namespace
