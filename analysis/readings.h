#pragma once

#include <vector>

#include "analysis/allocator/replay.h"
#include "recording/curve.h"
#include "recording/recording.h"

namespace memcast {

/// What a monitor would read after so many events, if it reset the peaks after each reading.
std::vector<Reading> read_after(std::span<const std::size_t> counts, const Recording& run, const Replay& replay);

}  // namespace memcast
