// Estimates a model file. It keeps LibTorch out of its users' includes.
//
// Each function throws BadInput or CannotTell. One may run at a time in a process.
#pragma once

#include <filesystem>
#include <memory>

#include "report/profile/profile.h"
#include "search/job.h"

namespace memcast {

class FileSource;
struct Program;

/// A model that is loaded once, for many estimates.
class Estimator {
 public:
  /// The workload gives the method and the limits on loading. A job with another runtime, or with checkpoints, loads
  /// the model once more.
  Estimator(const std::filesystem::path& model, const Workload& workload);

  [[nodiscard]] Profile estimate(const Job& job) const;
  [[nodiscard]] const Program& program() const;

 private:
  std::shared_ptr<const FileSource> source_;
};

Profile estimate(const std::filesystem::path& model, const Job& job);

}  // namespace memcast
