#include "estimator/allocator/replay.h"

#include <algorithm>

#include "estimator/allocator/caching_allocator.h"

namespace memcast {

Replay replay(const Trace& trace, const AllocatorSettings& settings, Bytes capacity) {
  CachingAllocator allocator(capacity, settings);
  Replay result;
  result.after_event.reserve(trace.events.size());
  const auto counters = [&] { return Replay::Counters{allocator.allocated(), allocator.reserved()}; };

  const auto allocate = [&](Bytes bytes) {
    for (;;) {
      if (const auto address = allocator.allocate(bytes)) return *address;
      if (!result.failure) result.failure = {result.after_event.size(), counters(), allocator.retries()};
      result.failure->short_by = allocator.capacity_wanted() - capacity;
      allocator.set_capacity(allocator.capacity_wanted());
    }
  };

  std::vector<CachingAllocator::Address> addresses;
  Bytes peak_with_cudnn = 0;
  for (const Trace::Event& event : trace.events) {
    switch (event.action) {
      case Trace::Action::kAllocate:
        addresses.push_back(allocate(event.bytes));
        result.block_sizes.push_back(allocator.block_size(addresses.back()));
        break;
      case Trace::Action::kRelease:
        allocator.release(addresses.at(event.storage));
        break;
      case Trace::Action::kCudnnWorkspace:
        peak_with_cudnn = std::max(peak_with_cudnn, allocator.allocated() + round_to_block(event.bytes));
        break;
    }
    if (allocator.allocated() > result.peak.allocated) {
      result.peak.allocated = allocator.allocated();
      result.peak_event = result.after_event.size();
    }
    result.peak.reserved = std::max(result.peak.reserved, allocator.reserved());
    result.after_event.push_back(counters());
  }
  result.cudnn_allowance = std::max<Bytes>(peak_with_cudnn - result.peak.allocated, 0);
  result.retries = allocator.retries();
  return result;
}

}  // namespace memcast
