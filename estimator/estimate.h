// The estimator's interface. It keeps LibTorch out of its users' includes.
//
// Each function throws BadInput or CannotTell. One may run at a time in a process.
#pragma once

#include <array>
#include <filesystem>
#include <map>
#include <memory>

#include "estimator/job.h"
#include "estimator/unstated.h"
#include "report/profile.h"

namespace memcast {

struct Program;

/// A model that is loaded once, for many estimates.
class Estimator {
 public:
  /// The workload gives the method and the limits on loading. A job with another runtime, or with checkpoints, loads
  /// the model once more.
  Estimator(const std::filesystem::path& model, const Workload& workload);

  /// Where the job `passes`, and a heavier usual choice for an option that it does not state would not, the profile
  /// says so.
  [[nodiscard]] Profile estimate(const Job& job, const Passes& passes = &Profile::fits) const;

  /// The job's own figures alone.
  [[nodiscard]] Profile estimate_as_stated(const Job& job) const;

  /// The heavier job that `estimate` would name.
  [[nodiscard]] std::optional<Heavier> heavier_than(const Job& job, const Passes& passes) const;

  [[nodiscard]] const Program& program() const { return program_for(workload_.step); }
  [[nodiscard]] const Program& program_for(const StepOptions& step) const;

 private:
  [[nodiscard]] std::pair<Profile, std::optional<Heavier>> judge(const Job& job, const Passes& passes) const;

  std::filesystem::path model_;
  Workload workload_;
  mutable std::map<std::array<bool, 3>, std::shared_ptr<const Program>> programs_;  ///< By how they were loaded.
};

Profile estimate(const std::filesystem::path& model, const Job& job);

}  // namespace memcast
