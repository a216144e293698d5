// Finds a recording's leak by the rules of recording/growth.h, and states it. Only an engine knows what keeps it.
#pragma once

#include "recording/recording.h"

namespace memcast {

/// In bytes a step, or zero.
Bytes leak_of_model(const Recording& run);
Bytes leak_of_script(const Recording& run);

/// Of `run.growth_per_step`. It is a warning if the figures cover all the steps that the user asked about, and
/// otherwise an assumption. `cause` has the rest of the sentence, and the place.
void state_leak(Recording& run, Assumption cause, bool covers_later_steps);

}  // namespace memcast
