#pragma once

#include "recording/recording.h"
#include "script/log/log.h"

namespace memcast {

/// Adds how far the script got, and what may lie beyond that.
void add_course(Recording& run, const Log& log, bool are_steps_given);

}  // namespace memcast
