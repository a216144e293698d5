#pragma once

#include "estimator/command/log/log.h"
#include "recording/recording.h"

namespace memcast {

/// The trace, the timeline, the dataflow and the roles. Throws CannotTell.
Recording recording_from(const Log& log);

}  // namespace memcast
