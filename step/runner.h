#pragma once

#include "job/options.h"
#include "step/step_model.h"

namespace memcast {

/// Runs the model's steps on "cuda", whichever device that is. tests/reference/record.py is the
/// same in Python, and defines what lives how long.
///
/// The options are those in force. After an exception, `timeline.now` tells where it arose.
void run_steps(StepModel& model, const StepOptions& options, StepObserver& observer, Timeline& timeline);

}  // namespace memcast
