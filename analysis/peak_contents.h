#pragma once

#include <vector>

#include "analysis/allocator/replay.h"
#include "analysis/findings/evidence.h"
#include "recording/recording.h"

namespace memcast {

/// By storage.
std::vector<Category> categories_of(const Recording& run);

/// Every block that is allocated at the peak, largest first, with what made it and what keeps it alive.
std::vector<Alive> alive_at_peak(const Recording& run, const Replay& replay);

}  // namespace memcast
