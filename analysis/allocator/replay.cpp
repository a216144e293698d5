#include "analysis/allocator/replay.h"

#include <algorithm>

#include "analysis/allocator/caching_allocator.h"

namespace memcast {
namespace {

void find_peaks(Replay& replay, const Trace& trace) {
  Bytes peak_with_cudnn = 0;
  for (std::size_t index = 0; index < trace.events.size(); ++index) {
    const auto [allocated, reserved] = replay.after_event[index];
    if (trace.events[index].action == Trace::Action::kCudnnWorkspace) {
      peak_with_cudnn = std::max(peak_with_cudnn, allocated + round_to_block(trace.events[index].bytes));
    }
    if (allocated > replay.peak.allocated)
      std::tie(replay.peak.allocated, replay.peak_event) = std::pair(allocated, index);
    replay.peak.reserved = std::max(replay.peak.reserved, reserved);
  }
  replay.cudnn_allowance = std::max<Bytes>(peak_with_cudnn - replay.peak.allocated, 0);
}

}  // namespace

Replay replay(const Trace& trace, const AllocatorSettings& settings, Bytes capacity) {
  CachingAllocator allocator(capacity, settings);
  Replay result;
  result.after_event.reserve(trace.events.size());
  const auto counters = [&] { return Replay::Counters{allocator.allocated(), allocator.reserved()}; };

  const auto allocate = [&](const Trace::Event& event) {
    for (;;) {
      if (const auto address = allocator.allocate(event.bytes, event.stream)) return *address;
      if (!result.failure) result.failure = {result.after_event.size(), counters(), allocator.retries()};
      result.failure->short_by = allocator.capacity_wanted() - capacity;
      allocator.set_capacity(allocator.capacity_wanted());
    }
  };

  std::vector<CachingAllocator::Address> addresses;
  for (const Trace::Event& event : trace.events) {
    switch (event.action) {
      case Trace::Action::kAllocate:
        addresses.push_back(allocate(event));
        result.block_sizes.push_back(allocator.block_size(addresses.back()));
        break;
      case Trace::Action::kRelease:
        event.is_held ? allocator.hold(addresses.at(event.storage), event.storage)
                      : allocator.release(addresses.at(event.storage));
        break;
      case Trace::Action::kEndHold:
        allocator.end_hold(event.storage);
        break;
      case Trace::Action::kCudnnWorkspace:
        break;
      case Trace::Action::kEmptyCache:
        allocator.release_cached_memory();
        break;
    }
    result.after_event.push_back(counters());
    result.peak_active = std::max(result.peak_active, allocator.active());
  }
  find_peaks(result, trace);
  result.retries = allocator.retries();
  return result;
}

Replay as_observed(const Trace& trace, const std::vector<Bytes>& block_sizes, const std::vector<Bytes>& reserved) {
  Replay result{.block_sizes = block_sizes};
  Bytes allocated = 0;
  Bytes held = 0;
  for (const Trace::Event& event : trace.events) {
    if (event.has_storage())
      allocated += block_sizes.at(event.storage) * (event.action == Trace::Action::kAllocate ? 1 : -1);
    if (event.is_held) held += block_sizes.at(event.storage);
    if (event.action == Trace::Action::kEndHold) held = std::max<Bytes>(held - block_sizes.at(event.storage), 0);
    result.peak_active = std::max(result.peak_active, allocated + held);
    result.after_event.push_back({allocated, reserved.at(result.after_event.size())});
  }
  find_peaks(result, trace);
  return result;
}

}  // namespace memcast
