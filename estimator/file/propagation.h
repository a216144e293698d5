#pragma once

#include "estimator/file/values/scenario.h"
#include "estimator/search/job.h"
#include "recording/recording.h"

namespace memcast {

struct Program;

/// The model failed after memcast took a size or value for it.
class FailsOnStandIn : public CannotTell {
 public:
  using CannotTell::CannotTell;
};

/// Runs the job one way on the phantom device. Throws BadInput where CUDA would raise an error, and CannotTell where
/// the phantom device cannot follow.
Recording propagate(const Program& program, const Job& job, Scenario& scenario);

}  // namespace memcast
