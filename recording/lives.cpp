#include "recording/lives.h"

#include <algorithm>

namespace memcast {

Lives::Lives(const Recording& run) : events_(run.trace.events.size()) {
  for (std::size_t index = 0; index < events_; ++index) {
    const Trace::Event& event = run.trace.events[index];
    if (event.action == Trace::Action::kAllocate) {
      starts_.push_back(index);
      ends_.push_back(events_);
    }
    if (event.action == Trace::Action::kRelease) ends_[event.storage] = index;
  }
  const Timeline& timeline = run.timeline;
  for (std::size_t index = 0; index < timeline.marks.size(); ++index) {
    const auto& [edge, call, stretch, model_bytes] = timeline.marks[index];
    const bool starts_call = edge == Edge::kBefore && call && !stretch.call && stretch.phase != Phase::kBackward &&
                             timeline.modules[timeline.calls[*call].module].is_weighted;
    // Without modules, each forward pass is one.
    const bool ends_pass = edge == Edge::kEnd && timeline.calls.empty() && stretch.phase != Phase::kForward;
    if (starts_call || ends_pass || (edge == Edge::kEnd && stretch.phase == Phase::kOptimizer))
      turns_.push_back(run.events_at_mark[index]);
  }
}

std::size_t Lives::turn_at(std::size_t event) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(turns_, event) - turns_.begin());
}

bool Lives::outlives_its_turn(std::size_t storage) const {
  return end(storage) == events_ || turn_at(end(storage)) > first_turn(storage);
}

}  // namespace memcast
