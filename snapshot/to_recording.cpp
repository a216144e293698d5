#include "snapshot/to_recording.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "recording/timeline_builder.h"
#include "snapshot/layout.h"
#include "snapshot/phases.h"
#include "support/text.h"

namespace memcast {
namespace {

using enum Snapshot::Action;
using Events = std::span<const Snapshot::Event>;

bool is_request(const Snapshot::Event& event) { return event.action == kAllocate; }
bool has_failed(const Snapshot::Event& event) { return event.action == kOutOfMemory; }

/// Up to the failure that ended the job. cuDNN goes on after one, and so do some scripts.
Events until_failure(Events events) {
  constexpr std::ptrdiff_t kMostRequestsInDying = 20;
  const auto after_last = std::ranges::find_if(events | std::views::reverse, has_failed).base();
  const bool has_ended = std::count_if(after_last, events.end(), is_request) <= kMostRequestsInDying;
  return after_last != events.begin() && has_ended ? Events(events.begin(), after_last) : events;
}

/// Of the pool that a request of this size is served from.
bool is_for_small_pool(Bytes bytes) { return bytes <= kMiB; }

void follow_segments(Layout& layout, const Snapshot::Event& event, bool is_backwards) {
  if (event.action < kAddSegment || event.action > kUnmapPages) return;
  if ((event.action == kAddSegment || event.action == kMapPages) == is_backwards) {
    layout.remove_memory(event.address, event.bytes);
  } else {
    layout.add_memory(event.address, {.bytes = event.bytes, .is_expandable = event.action >= kMapPages});
  }
}

/// The history may start late, or have lost its oldest events. So the start is found from the end.
std::pair<Layout, std::map<Snapshot::Address, Snapshot::Block>> state_at_start(const Snapshot::Card& card) {
  Layout layout;
  std::map<Snapshot::Address, Snapshot::Block> blocks;
  for (const Snapshot::Segment& segment : card.segments) {
    layout.add_memory(segment.address, {.bytes = segment.bytes, .is_expandable = segment.is_expandable});
    for (const Snapshot::Block& block : segment.blocks) {
      if (!block.is_held) blocks[block.address] = block;
    }
  }
  for (const Snapshot::Event& event : card.events | std::views::reverse) {
    follow_segments(layout, event, true);
    if (event.action == kAllocate) blocks.erase(event.address);
    if (event.action == kRelease) blocks[event.address] = {.address = event.address, .requested = event.bytes};
  }
  for (const auto& [address, block] : blocks) layout.occupy(block);
  return {std::move(layout), std::move(blocks)};
}

class HistoryBuilder {
 public:
  HistoryBuilder(const std::vector<Origin>& origins, const AllocatorSettings& settings)
      : origins_(origins),
        settings_(settings),
        timeline_(run_.timeline, [this](Mark& /*mark*/) { run_.events_at_mark.push_back(run_.trace.events.size()); }) {
    run_.timeline.modules.push_back({.is_weighted = true});  // It stands for any model.
    add_operator(Origin());
  }

  History build(const Snapshot::Card& card, const Stacks& stacks) && {
    run_.stacks = stacks;
    auto [layout, blocks] = state_at_start(card);
    layout_ = std::move(layout);
    if (!card.events.empty()) first_time_ = time_ = card.events.front().microseconds;
    for (const auto& [address, block] : blocks) allocate(block, 0, block.stack > 0 ? &origins_[block.stack] : nullptr);
    const Events events = until_failure(card.events);
    const std::vector<Phase> phases = phases_of(events, origins_);
    for (std::size_t index = 0; index < events.size(); ++index) {
      time_ = std::max(time_, events[index].microseconds);
      turn_to(phases[index], events[index]);
      follow(events, index);
    }
    if (call_) timeline_.leave(timeline_.open_calls().back());
    timeline_.end_phase();
    note_limits(events, !blocks.empty());
    if (time_ == first_time_) history_.seconds.clear();
    run_.dataflow.emplace(std::move(graph_), std::move(storages_), std::move(vertices_), std::set<std::string>());
    return std::move(history_);
  }

 private:
  [[nodiscard]] Vertex vertex() const { return boost::num_vertices(*graph_) - 1; }

  void add_operator(const Origin& origin) {
    const bool is_backward = run_.timeline.now.phase == Phase::kBackward;
    boost::add_vertex(
        {.name = origin.operation,
         .autograd_node = is_backward && origin.autograd_node.empty() ? kUnnamedNode : origin.autograd_node,
         .stretch = run_.timeline.marks.size(),
         .stack = origin.stack},
        *graph_);
    if (origin.is_math_attention) run_.math_attention[vertex()] = "";
  }

  void add_event(const Trace::Event& event) {
    run_.trace.events.push_back(event);
    vertices_.push_back(vertex());
    history_.observed.reserved.push_back(layout_.reserved());
    history_.seconds.push_back(static_cast<double>(time_ - first_time_) / 1e6);
  }

  void turn_to(Phase phase, const Snapshot::Event& event) {
    const Origin& origin = origins_[event.stack];
    const Position now = run_.timeline.now;
    if (call_ && (phase != now.phase || ends_call(event, origin, *call_))) {
      timeline_.leave(timeline_.open_calls().back());
      call_.reset();
      add_operator(Origin());
    }
    if (phase != now.phase) {
      timeline_.end_phase();
      has_trained_ = has_trained_ || now.phase == Phase::kBackward || now.phase == Phase::kOptimizer;
      const bool starts_step = now.step == 0 || (phase == Phase::kForward && std::exchange(has_trained_, false));
      timeline_.begin_phase({.step = now.step + (starts_step ? 1 : 0), .phase = phase});
      add_operator(Origin());
    }
    if (!call_ && origin.model_call && (is_request(event) || has_failed(event))) {
      timeline_.enter(0);
      call_ = origin.model_call;
    }
  }

  /// The history has only requests. What is left of a free block stays attached, unless the allocator splits it off.
  [[nodiscard]] Bytes block_size_for(const Snapshot::Block& request) const {
    const Bytes rounded = settings_.round(std::max<Bytes>(request.requested, 1));
    const Bytes free = layout_.free_from(request.address).value_or(rounded);
    const bool is_split =
        is_for_small_pool(rounded) || (rounded < settings_.max_split_size && !is_for_small_pool(free - rounded));
    return is_split ? rounded : std::max(free, rounded);
  }

  void allocate(Snapshot::Block block, std::int64_t stream, const Origin* origin) {
    release(block.address, false);  // Only a damaged history has two blocks in one place.
    if (block.bytes == 0) block.bytes = block_size_for(block);
    layout_.occupy(block);
    // The temporaries of one operator come from the same line, under the same name.
    const Operation& last = (*graph_)[vertex()];
    const bool goes_on = origin != nullptr && origin->is_math_attention && last.stack == origin->stack &&
                         run_.math_attention.contains(vertex());
    if (!goes_on) add_operator(origin != nullptr ? *origin : Origin());
    if (origin != nullptr && origin->operation == "cat") link_to_last_result(origin->stack);
    live_[block.address] = storages_.size();
    allocated_ += block.bytes;
    const Bytes requested = std::max<Bytes>(block.requested, 1);
    add_event({Trace::Action::kAllocate, requested, storages_.size(),
               streams_.try_emplace(stream, static_cast<int>(streams_.size())).first->second});
    storages_.push_back({requested, {}, vertex()});
    history_.observed.block_sizes.push_back(block.bytes);
    history_.origins.push_back(origin);
    run_.labels.emplace_back();
  }

  /// What `cat` makes while its last result is alive is taken to be made of that.
  void link_to_last_result(Stack stack) {
    const auto [last, is_first] = last_results_.try_emplace(stack, storages_.size());
    if (!is_first && !storages_[last->second].released_by)
      boost::add_edge(storages_[last->second].made_by, vertex(), {last->second}, *graph_);
    last->second = storages_.size();
  }

  std::optional<std::size_t> release(Snapshot::Address address, bool is_held) {
    const auto live = live_.extract(address);
    if (!live) return std::nullopt;
    Storage& storage = storages_[live.mapped()];
    storage.released_by = vertex();
    allocated_ -= history_.observed.block_sizes[live.mapped()];
    add_event(
        {.action = Trace::Action::kRelease, .bytes = storage.bytes, .storage = live.mapped(), .is_held = is_held});
    if (is_held) held_[address] = live.mapped();
    return live.mapped();
  }

  void follow(Events events, std::size_t index) {
    const Snapshot::Event& event = events[index];
    const Origin& origin = origins_[event.stack];
    follow_segments(layout_, event, false);
    if (event.action == kAllocate)
      allocate({.address = event.address, .requested = event.bytes}, event.stream, &origin);
    if (event.action == kRelease) {
      const bool is_free = index + 1 == events.size() ||
                           (events[index + 1].action == kReusable && events[index + 1].address == event.address);
      if (const auto storage = release(event.address, !is_free))
        run_.labels[*storage].is_collected = origin.is_in_collector;
    }
    if (event.action == kReusable) {
      layout_.vacate(event.address);
      if (const auto held = held_.extract(event.address))
        add_event({.action = Trace::Action::kEndHold, .storage = held.mapped()});
    }
    if (event.action == kRemoveSegment || event.action == kUnmapPages) add_event({Trace::Action::kEmptyCache});
    if (has_failed(event) && index + 1 == events.size()) note_failure(event, origin);
  }

  void note_failure(const Snapshot::Event& event, const Origin& origin) {
    const Place place = run_.timeline.place_of(run_.timeline.now);
    history_.failure = {.place = {.step = place.step, .phase = place.phase},
                        .operation = origin.autograd_node.empty() ? origin.operation : origin.autograd_node,
                        .requested = event.bytes,
                        .allocated = allocated_,
                        .reserved = layout_.reserved(),
                        .free_on_card = event.free_on_card,
                        .largest_free_block = layout_.largest_free_block(),
                        .source = run_.stacks.line_of(origin.stack)};
  }

  void note_limits(Events events, bool starts_late) {
    const auto survived =
        static_cast<std::size_t>(std::ranges::count_if(events, has_failed) - (history_.failure ? 1 : 0));
    if (events.empty()) {
      run_.warnings.emplace_back(
          "it has no history, so this is only the moment at which it was written. Call "
          "torch.cuda.memory._record_memory_history() at the start of the job");
    } else if (starts_late) {
      run_.warnings.emplace_back(
          "its history starts after the job did, so an earlier peak may have been higher. Record "
          "from the start, with a large enough max_entries");
    }
    if (survived > 0)
      run_.warnings.push_back(fmt::format("{} ran out of memory, and the job went on", count_of(survived, "request")));
  }

  const std::vector<Origin>& origins_;
  const AllocatorSettings& settings_;
  History history_;
  Recording& run_ = history_.run;
  TimelineBuilder timeline_;
  Layout layout_;
  std::unique_ptr<DataflowGraph> graph_ = std::make_unique<DataflowGraph>();
  std::vector<Storage> storages_;
  std::vector<Vertex> vertices_;                             ///< By event.
  std::unordered_map<Snapshot::Address, std::size_t> live_;  ///< Storages, as the next two.
  std::unordered_map<Snapshot::Address, std::size_t> held_;
  std::map<Stack, std::size_t> last_results_;
  std::map<std::int64_t, int> streams_;
  std::optional<Stack> call_;
  std::int64_t first_time_ = 0;
  std::int64_t time_ = 0;
  Bytes allocated_ = 0;
  bool has_trained_ = false;
};

}  // namespace

History history_of(const Snapshot::Card& card, const std::vector<Origin>& origins, const Stacks& stacks,
                   const AllocatorSettings& settings) {
  return HistoryBuilder(origins, settings).build(card, stacks);
}

}  // namespace memcast
