#include "analysis/leaks.h"

#include "analysis/settling.h"

namespace memcast {
namespace {

/// After so many events of the trace, for each of the rising counts.
std::vector<LiveMemory> live_after(const Trace& trace, std::span<const std::size_t> counts) {
  std::vector<LiveMemory> readings;
  LiveMemory live;
  std::size_t event = 0;
  for (const std::size_t count : counts) {
    for (; event < count; ++event) {
      const Bytes change = trace.events[event].change();
      live.requested += change;
      live.in_blocks += change > 0 ? round_to_block(change) : -round_to_block(-change);
      live.storages += static_cast<int>(change > 0) - static_cast<int>(change < 0);
    }
    readings.push_back(live);
  }
  return readings;
}

/// A script that has no steps, and was stopped, repeats its passes instead.
bool ends_repetition(const Recording& run, const Mark& mark) {
  if (run.course.steps_run > 0) return mark.edge == Edge::kEnd && mark.stretch.phase == Phase::kOptimizer;
  return !run.course.ran_to_end && mark.edge == Edge::kBefore && !mark.stretch.call &&
         mark.stretch.phase != Phase::kBackward &&
         run.timeline.modules[run.timeline.calls[mark.call.value_or(0)].module].is_weighted;
}

}  // namespace

Bytes leak_of_model(const Recording& run) {
  return leak_of_equal_steps(live_after(run.trace, events_at_step_ends(run.timeline, run.events_at_mark)),
                             !run.timeline.changing_attributes.empty());
}

Bytes leak_of_script(const Recording& run) {
  std::vector<std::size_t> ends;
  for (std::size_t index = 0; index < run.timeline.marks.size(); ++index) {
    if (ends_repetition(run, run.timeline.marks[index])) ends.push_back(run.events_at_mark[index]);
  }
  return leak_of_varying_steps(live_after(run.trace, ends));
}

void state_leak(Recording& run, Assumption cause, bool covers_later_steps) {
  cause.text = "memory leaks " + format_bytes(run.growth_per_step) + " at every step" + cause.text;
  if (covers_later_steps) {
    run.warnings.push_back(describe(cause));
  } else {
    run.assumptions.push_back(std::move(cause));
  }
}

}  // namespace memcast
