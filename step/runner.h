#pragma once

#include "ir/inputs/input_binding.h"
#include "job/options.h"
#include "step/observer.h"

namespace memcast {

/// Uploads the program and runs its steps on "cuda", whichever device that is. tests/reference/record.py is the
/// same in Python, and defines what lives how long.
///
/// After an exception, `timeline.now` tells where it arose.
void run_steps(const Program& program, const BoundInputs& inputs, const StepOptions& options, StepObserver& observer,
               Timeline& timeline);

}  // namespace memcast
