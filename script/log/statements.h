#pragma once

#include "recording/recording.h"
#include "script/log/log.h"

namespace memcast {

/// Adds what the log says of the run as a whole: how far it got, its leaks, its settings and what was assumed.
void add_statements(Recording& run, const Log& log, bool are_steps_given);

}  // namespace memcast
