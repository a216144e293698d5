#pragma once

#include <vector>

#include "analysis/allocator/replay.h"
#include "recording/curve.h"
#include "recording/recording.h"

namespace memcast {

/// What a monitor would read at each mark, if it reset the peaks after each reading.
std::vector<Reading> read_at_marks(const Recording& run, const Replay& replay);

}  // namespace memcast
