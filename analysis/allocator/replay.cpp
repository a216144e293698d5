#include "analysis/allocator/replay.h"

#include <algorithm>

namespace memcast {
namespace {

void find_peaks(Replay& replay, const Trace& trace) {
  for (std::size_t index = 0; index < trace.events.size(); ++index) {
    const auto [allocated, reserved] = replay.after_event[index];
    if (trace.events[index].action == Trace::Action::kSearch)
      replay.peak_in_search = std::max(replay.peak_in_search, allocated + round_to_block(trace.events[index].bytes));
    if (allocated > replay.peak.allocated)
      std::tie(replay.peak.allocated, replay.peak_event) = std::pair(allocated, index);
    replay.peak.reserved = std::max(replay.peak.reserved, reserved);
  }
}

class Replayer {
 public:
  Replayer(const Trace& trace, const AllocatorSettings& settings, Bytes capacity)
      : trace_(trace), capacity_(capacity), allocator_(capacity, settings), steps_down_(trace.plans.size()) {}

  Replayer&& with_least_workspaces() && {
    std::ranges::transform(trace_.plans, steps_down_.begin(), [](const auto& plan) { return plan.smaller.size(); });
    return std::move(*this);
  }

  Replay run() && {
    result_.after_event.reserve(trace_.events.size());
    for (const Trace::Event& event : trace_.events) {
      follow(event);
      for (const auto& mapping : allocator_.take_mappings())
        result_.mappings.emplace_back(result_.after_event.size(), mapping);
      result_.after_event.push_back(counters());
      result_.peak_active =
          std::max(result_.peak_active, allocator_.active() + in_private_pools_ + held_in_private_pools_);
    }
    find_peaks(result_, trace_);
    result_.retries = allocator_.retries();
    result_.fallbacks = static_cast<int>(std::ssize(steps_down_) - std::ranges::count(steps_down_, 0));
    return std::move(result_);
  }

 private:
  using Address = std::optional<CachingAllocator::Address>;

  [[nodiscard]] Replay::Counters counters() const {
    return {allocator_.allocated() + in_private_pools_, allocator_.reserved()};
  }

  void follow(const Trace::Event& event) {
    switch (event.action) {
      case Trace::Action::kAllocate: {
        const Address address =
            result_.addresses.emplace_back(event.private_block > 0 ? std::nullopt : allocate(event));
        result_.block_sizes.push_back(address ? allocator_.block_size(*address) : event.private_block);
        in_private_pools_ += event.private_block;
        break;
      }
      case Trace::Action::kRelease:
        release(event);
        break;
      case Trace::Action::kEndHold:
        allocator_.end_hold(event.storage);
        held_in_private_pools_ -= private_block_of(event.storage);
        break;
      case Trace::Action::kGrowPool:
        while (!allocator_.grow_private_pool(event.bytes, event.is_in_capture)) fail_and_make_room(event.bytes);
        break;
      case Trace::Action::kSparePool:
        allocator_.spare_private_memory(event.bytes);
        break;
      case Trace::Action::kSearch:
        break;
      case Trace::Action::kEmptyCache:
        allocator_.release_cached_memory();
        break;
    }
  }

  [[nodiscard]] Bytes request_of(const Trace::Event& event) const {
    if (!event.plan || steps_down_.at(*event.plan) == 0) return event.bytes;
    return trace_.plans[*event.plan].smaller[steps_down_[*event.plan] - 1];
  }

  Address allocate(const Trace::Event& event) {
    while (const Bytes bytes = request_of(event)) {
      if (const Address address = allocator_.allocate(bytes, event.stream)) return address;
      if (event.plan && steps_down_[*event.plan] < trace_.plans[*event.plan].smaller.size()) {
        ++steps_down_[*event.plan];
        continue;
      }
      fail_and_make_room(bytes);
    }
    return std::nullopt;
  }

  void fail_and_make_room(Bytes bytes) {
    if (!result_.failure) result_.failure = {result_.after_event.size(), bytes, counters(), allocator_.retries()};
    result_.failure->short_by = allocator_.capacity_wanted() - capacity_;
    allocator_.set_capacity(allocator_.capacity_wanted());
  }

  [[nodiscard]] Bytes private_block_of(std::size_t storage) const {
    return result_.addresses.at(storage) ? 0 : result_.block_sizes[storage];
  }

  void release(const Trace::Event& event) {
    if (const Address address = result_.addresses.at(event.storage))
      event.is_held ? allocator_.hold(*address, event.storage) : allocator_.release(*address);
    in_private_pools_ -= private_block_of(event.storage);
    held_in_private_pools_ += event.is_held ? private_block_of(event.storage) : 0;
  }

  const Trace& trace_;
  Bytes capacity_;
  CachingAllocator allocator_;
  std::vector<std::size_t> steps_down_;  ///< By plan. PyTorch keeps the engine that it has fallen back to.
  Bytes in_private_pools_ = 0;
  Bytes held_in_private_pools_ = 0;
  Replay result_;
};

}  // namespace

Replay replay(const Trace& trace, const AllocatorSettings& settings, Bytes capacity) {
  return Replayer(trace, settings, capacity).run();
}

Replay replay_with_least_workspaces(const Trace& trace, const AllocatorSettings& settings) {
  return Replayer(trace, settings, std::numeric_limits<Bytes>::max()).with_least_workspaces().run();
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
