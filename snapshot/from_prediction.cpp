#include "snapshot/from_prediction.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/analyse.h"
#include "snapshot/layout.h"
#include "snapshot/origin.h"

namespace memcast {
namespace {

using Address = Snapshot::Address;
using enum Snapshot::Action;

/// The model's addresses are below zero and far apart. The viewer counts in doubles, so they move close together.
class AddressMap {
 public:
  explicit AddressMap(const Replay& replay) {
    std::map<Address, Bytes> ranges;
    for (const auto& [event, mapping] : replay.mappings)
      ranges[mapping.address] = std::max(ranges[mapping.address], mapping.bytes);
    std::optional<Address> end;
    for (const auto& [start, bytes] : ranges) {
      if (!end || start > *end) starts_[start] = free_ + kGiB;
      end = std::max(end.value_or(start), start + bytes);
      free_ = moved(*end - 1) + 1;
    }
  }

  [[nodiscard]] Address moved(Address address) const {
    const auto& [from, to] = *std::prev(starts_.upper_bound(address));
    return to + (address - from);
  }

  /// For what the model does not place.
  Address take(Bytes bytes) { return std::exchange(free_, free_ + bytes); }

 private:
  std::map<Address, Address> starts_;
  Address free_ = 0;
};

class SnapshotBuilder {
 public:
  SnapshotBuilder(const Recording& run, const Replay& replay, const Profile& profile)
      : run_(run), replay_(replay), addresses_(replay), snapshot_{.cards = {{}}, .is_predicted = true} {
    snapshot_.settings = profile.setup.allocator.value_or("");
    is_expandable_ = parse_allocator_settings(snapshot_.settings).expandable_segments;
    for (const auto& [caller, file, line, function, author] : run.stacks.frames())
      snapshot_.frames.push_back({(author == Author::kUser ? "" : "site-packages/") + file, line, function});
  }

  Snapshot build() && {
    auto mapping = replay_.mappings.begin();
    for (std::size_t index = 0; index < run_.trace.events.size(); ++index) {
      const std::size_t stack = stack_at(index);
      for (; mapping != replay_.mappings.end() && mapping->first == index; ++mapping) map(mapping->second, stack);
      follow(run_.trace.events[index], stack);
    }
    snapshot_.cards[0].segments = layout_.segments();
    return std::move(snapshot_);
  }

 private:
  /// Its innermost frame names the operator and the module, which a model file may have no lines for.
  std::size_t stack_at(std::size_t event) {
    if (!run_.dataflow) return 0;
    const Operation& operation = run_.flow().graph()[run_.flow().vertex_at(event)];
    const Place place = run_.timeline.place_of(run_.position_at(event));
    const bool is_backward = place.phase == Phase::kBackward || place.phase == Phase::kRecompute;
    const std::string name = fmt::format("{}{}{}", is_backward ? kBackwardPrefix : "", operation.label(),
                                         place.module ? " of " + module_label(*place.module) : "");
    const auto [known, is_new] = stacks_.try_emplace({operation.stack, name}, snapshot_.stacks.size());
    if (!is_new) return known->second;
    Snapshot::Frames& frames = snapshot_.stacks.emplace_back(1, snapshot_.frames.size());
    snapshot_.frames.push_back({"operator", 0, name});
    for (Stack stack = operation.stack; stack; stack = run_.stacks.frames()[*stack].caller) frames.push_back(*stack);
    return known->second;
  }

  void add(Snapshot::Action action, Address address, Bytes bytes, int stream, std::size_t stack) {
    snapshot_.cards[0].events.push_back(
        {.action = action, .address = address, .bytes = bytes, .stream = stream, .stack = stack});
  }

  void map(const CachingAllocator::Mapping& mapping, std::size_t stack) {
    const Address address = addresses_.moved(mapping.address);
    if (mapping.bytes > 0) {
      layout_.add_memory(address, {mapping.bytes, mapping.stream, mapping.is_small, is_expandable_});
      add(is_expandable_ ? kMapPages : kAddSegment, address, mapping.bytes, mapping.stream, stack);
    } else {
      layout_.remove_memory(address, -mapping.bytes);
      add(is_expandable_ ? kUnmapPages : kRemoveSegment, address, -mapping.bytes, mapping.stream, stack);
    }
  }

  void follow(const Trace::Event& event, std::size_t stack) {
    if (event.action == Trace::Action::kAllocate) allocate(event, stack);
    const auto live = live_.find(event.storage);
    if (live == live_.end() || (event.action != Trace::Action::kRelease && event.action != Trace::Action::kEndHold))
      return;
    const auto [block, stream, is_private] = live->second;
    if (event.action == Trace::Action::kRelease) add(kRelease, block.address, block.requested, stream, stack);
    if (event.is_held) {
      layout_.hold(block.address);
      return;
    }
    add(kReusable, block.address, block.requested, stream, stack);
    layout_.vacate(block.address);
    if (is_private) {
      layout_.remove_memory(block.address, block.bytes);
      add(kRemoveSegment, block.address, block.bytes, stream, stack);
    }
    live_.erase(live);
  }

  /// A private pool is not modelled block by block, so each of its blocks gets a segment.
  void allocate(const Trace::Event& event, std::size_t stack) {
    const Bytes bytes = replay_.block_sizes[event.storage];
    if (bytes == 0) return;
    const auto placed = replay_.addresses[event.storage];
    const Snapshot::Block block{placed ? addresses_.moved(*placed) : addresses_.take(bytes), bytes,
                                std::min(event.bytes, bytes), stack};
    if (!placed) {
      layout_.add_memory(block.address, {bytes, event.stream});
      add(kAddSegment, block.address, bytes, event.stream, stack);
    }
    layout_.occupy(block);
    live_[event.storage] = {block, event.stream, !placed};
    add(kAllocate, block.address, block.requested, event.stream, stack);
  }

  struct Live {
    Snapshot::Block block;
    int stream = 0;
    bool is_private = false;
  };

  const Recording& run_;
  const Replay& replay_;
  AddressMap addresses_;
  Snapshot snapshot_;
  Layout layout_;
  bool is_expandable_ = false;
  std::map<std::size_t, Live> live_;  ///< By storage.
  std::map<std::pair<Stack, std::string>, std::size_t> stacks_;
};

}  // namespace

Snapshot predict_snapshot(const Source& source, const Job& job, const Profile& profile) {
  std::shared_ptr<const Recording> shown;
  Replay replay;
  std::ignore = source.record(job, [&](const std::shared_ptr<const Recording>& run) {
    if (run->seat != profile.seat) return;
    Replay its = modelled_replay(*run, job.card, parse_allocator_settings(job.allocator), job.room());
    if (!shown || its.peak.allocated > replay.peak.allocated) std::tie(shown, replay) = std::pair(run, std::move(its));
  });
  if (!shown) throw std::logic_error("a source gave no recording of the card that it had given before");
  return SnapshotBuilder(*shown, replay, profile).build();
}

}  // namespace memcast
