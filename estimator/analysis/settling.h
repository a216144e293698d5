// Tells when more steps would change no figure, and when they never stop doing so.
#pragma once

#include <span>

#include "estimator/analysis/card_replay.h"
#include "recording/timeline.h"
#include "recording/trace.h"

namespace memcast {

/// How many events precede the end of each step, from step 0 on.
std::vector<std::size_t> events_at_step_ends(const Timeline& timeline, std::span<const std::size_t> events_at_mark);

enum class Outlook : std::uint8_t {
  kSettled,
  kRising,    ///< The steps repeat, and the allocator still takes more for them.
  kChanging,  ///< The next step may be unlike the last.
};

/// Repeats the last step in the allocator model alone, which costs far less than running it.
Outlook outlook_after(Trace trace, std::span<const std::size_t> step_ends, const ReplayTarget& target);

/// What each of the later steps added to the live bytes, if they kept adding. Otherwise zero. One step that did may
/// have set something up, unless `is_changing` says that the model changed in it too.
Bytes growth_per_step(const Trace& trace, std::span<const std::size_t> step_ends, bool is_changing);

}  // namespace memcast
