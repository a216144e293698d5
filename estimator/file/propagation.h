#pragma once

#include "estimator/file/values/scenario.h"
#include "recording/recording.h"
#include "search/job.h"
#include "step/plan.h"
#include "step/step_model.h"

namespace memcast {

/// What can be run on the phantom device.
struct Runnable {
  std::string name;
  bool is_stripped = false;
  std::function<Plan(const Job&)> plan;  ///< Throws BadInput.
  std::function<std::unique_ptr<StepModel>(const Plan&)> upload;
  std::function<std::string()> running_line;  ///< Only for Python, which has no graph to tell it.
};

/// The program must outlive the result.
Runnable runnable_of(const Program& program);

/// The model failed after memcast took a size or value for it.
class FailsOnStandIn : public CannotTell {
 public:
  using CannotTell::CannotTell;
};

/// Runs the job one way on the phantom device. Throws BadInput where CUDA would raise an error, and CannotTell where
/// the phantom device cannot follow.
Recording propagate(const Runnable& model, const Job& job, Scenario& scenario);

/// Whether `job` would give the same recording as `recorded` gave.
bool would_repeat(const Recording& run, const Job& recorded, const Job& job);

}  // namespace memcast
