#pragma once

#include "recording/recording.h"
#include "script/log/log.h"

namespace memcast {

/// Adds what the script leaks, in the steps that ran and in the batches that were skipped. It needs the run's course.
void add_leak(Recording& run, const Log& log, bool are_steps_given);

}  // namespace memcast
