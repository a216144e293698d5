#pragma once

#include <optional>

#include "recording/trace.h"

namespace memcast {

/// The trace with its last step done so many times more. Each repeat releases what the step before left, as that step
/// released what it found. Nothing if the step leaves other storages than it found.
std::optional<Trace> with_last_step_repeated(const Trace& trace, std::size_t first_event, int times);

}  // namespace memcast
