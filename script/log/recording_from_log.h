#pragma once

#include "recording/recording.h"
#include "script/log/log.h"

namespace memcast {

/// The trace, the timeline, the dataflow and the roles. Throws CannotTell.
Recording recording_from(const Log& log);

}  // namespace memcast
