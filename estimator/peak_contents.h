#pragma once

#include <vector>

#include "estimator/allocator/replay.h"
#include "estimator/propagation.h"

namespace memcast {

Category category_of(const Propagation& run, std::size_t storage);

/// Every block that is allocated at the peak, largest first, with what made it and what keeps it alive.
std::vector<LiveTensor> alive_at_peak(const Propagation& run, const Replay& replay);

}  // namespace memcast
