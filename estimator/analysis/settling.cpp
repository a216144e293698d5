#include "estimator/analysis/settling.h"

#include <algorithm>

#include "estimator/allocator/repetition.h"
#include "estimator/analysis/card_replay.h"

namespace memcast {
namespace {

// Storages that outlive their step move from block to block, and so do all of them after a cudaMalloc retry.
constexpr int kStepsAhead = 8;

Bytes change_in(std::span<const Trace::Event> events) {
  Bytes change = 0;
  for (const Trace::Event& event : events) change += event.change();
  return change;
}

bool takes_more(const CardReplay& later, const CardReplay& now) {
  return later.figures.peak.allocated > now.figures.peak.allocated ||
         later.figures.peak.reserved > now.figures.peak.reserved || (later.failure && !now.failure);
}

}  // namespace

std::vector<std::size_t> events_at_step_ends(const Timeline& timeline, std::span<const std::size_t> events_at_mark) {
  std::vector<std::size_t> ends;
  for (std::size_t mark = 0; mark < events_at_mark.size(); ++mark) {
    ends.resize(static_cast<std::size_t>(timeline.marks[mark].stretch.step) + 1);
    ends.back() = events_at_mark[mark];
  }
  return ends;
}

Outlook outlook_after(Trace trace, std::span<const std::size_t> step_ends, const ReplayTarget& target) {
  trace.events.resize(step_ends.back());
  const std::optional<Trace> longer = with_last_step_repeated(trace, step_ends[step_ends.size() - 2], kStepsAhead);
  if (!longer) return Outlook::kChanging;
  return takes_more(replay_on_card(*longer, target), replay_on_card(trace, target)) ? Outlook::kRising
                                                                                    : Outlook::kSettled;
}

Bytes growth_per_step(const Trace& trace, std::span<const std::size_t> step_ends, bool is_changing) {
  const std::size_t after_first = step_ends.size() - 2;
  const std::size_t later = std::min(after_first, std::max<std::size_t>(after_first / 2, 2));
  Bytes total = 0;
  int rises = 0;
  for (std::size_t step = step_ends.size() - later; step < step_ends.size(); ++step) {
    const Bytes change = change_in(std::span(trace.events).first(step_ends[step]).subspan(step_ends[step - 1]));
    total += change;
    rises += change > 0 ? 1 : 0;
  }
  const bool keeps_rising = rises >= 2 || (later == 1 && is_changing);
  return keeps_rising && total > 0 ? ceil_div(total, static_cast<Bytes>(later)) : 0;
}

}  // namespace memcast
