#pragma once

#include <string>

#include "ir/input_binding.h"
#include "report/profile.h"
#include "step/timeline.h"
#include "step/workload.h"

namespace memcast {

/// A workload that has been checked against a program.
struct Plan {
  BoundInputs inputs;

  /// The start of the profile: the set-up without the card, and what is known from the file alone.
  Profile profile;

  /// What to tell the user when the run fails.
  std::string next_step;
};

/// In inference, those of training are back at their defaults.
StepOptions options_in_force(const StepOptions& given);

/// Throws BadInput.
Plan make_plan(const Program& program, const Workload& workload);

/// What the model must be loaded with, to run this workload.
LoadOptions load_options_for(const Workload& workload);

/// The error for what PyTorch raised at the run's present position. `where` goes in front of its message.
BadInput failure_of_job(const Timeline& timeline, const std::string& where, const std::string& message,
                        const std::string& next_step);

/// `head (model.py:41)`, for an error at the run's present position.
std::string locate_failure(const Timeline& timeline, const std::string& source);

}  // namespace memcast
