#include "analysis/settling.h"

#include "analysis/allocator/repetition.h"
#include "analysis/card_replay.h"

namespace memcast {
namespace {

// Storages that outlive their step move from block to block, and so do all of them after a cudaMalloc retry.
constexpr int kStepsAhead = 8;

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
  const CardReplay now = replay_on_card(trace, target);
  const CardReplay later = replay_on_card(*longer, target);
  const bool rises = takes_more(later.figures.peak, now.figures.peak) || (later.failure && !now.failure);
  return rises ? Outlook::kRising : Outlook::kSettled;
}

}  // namespace memcast
