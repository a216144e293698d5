// Tells when more steps would change no figure.
#pragma once

#include <span>

#include "analysis/card_replay.h"
#include "recording/growth.h"
#include "recording/timeline.h"
#include "recording/trace.h"

namespace memcast {

/// How many events precede the end of each step, from step 0 on.
std::vector<std::size_t> events_at_step_ends(const Timeline& timeline, std::span<const std::size_t> events_at_mark);

/// Repeats the last step in the allocator model alone, which costs far less than running it.
Outlook outlook_after(Trace trace, std::span<const std::size_t> step_ends, const ReplayTarget& target);

}  // namespace memcast
