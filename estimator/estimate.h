// The estimator's interface. It keeps LibTorch out of its users' includes.
//
// Each function throws BadInput or CannotTell. One may run at a time in a process.
#pragma once

#include <filesystem>
#include <memory>

#include "estimator/job.h"
#include "report/profile.h"

namespace memcast {

struct Program;

/// A model that is loaded once, for many estimates.
class Estimator {
 public:
  /// The workload gives the method and the runtime of every estimate, whether any has checkpoints, and the limits on
  /// loading.
  Estimator(const std::filesystem::path& model, const Workload& workload);

  [[nodiscard]] Profile estimate(const Job& job) const;
  [[nodiscard]] const Program& program() const { return *program_; }

 private:
  std::shared_ptr<const Program> program_;
};

Profile estimate(const std::filesystem::path& model, const Job& job);

}  // namespace memcast
