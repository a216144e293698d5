#pragma once

#include <string>

#include "ir/inputs/input_binding.h"
#include "job/workload.h"
#include "recording/timeline.h"
#include "recording/vocabulary.h"

namespace memcast {

/// A workload that has been checked against a program.
struct Plan {
  BoundInputs inputs;

  JobDescription description;
  std::vector<Assumption> assumptions;  ///< Those that follow from the file alone. So do the warnings.
  std::vector<std::string> warnings;

  /// What to tell the user when the run fails.
  std::string next_step;
};

/// Throws BadInput.
Plan make_plan(const Program& program, const Workload& workload);

/// Throws BadInput for options that rule each other out.
void refuse_conflicts(const StepOptions& step);

/// What the model must be loaded with, to run this workload.
LoadOptions load_options_for(const Workload& workload);

/// The error for what PyTorch raised at the run's present position. `where` goes in front of its message.
BadInput failure_of_job(const Timeline& timeline, const std::string& where, const std::string& message,
                        const std::string& next_step);

/// `head (model.py:41)`, for an error at the run's present position.
std::string locate_failure(const Timeline& timeline, const std::string& source);

}  // namespace memcast
