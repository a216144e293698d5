// The estimator's interface. It keeps LibTorch out of its users' includes.
//
// Each function throws BadInput or CannotTell. One may run at a time in a process.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "estimator/job.h"
#include "report/profile.h"

namespace memcast {

struct Program;

/// A model that is loaded once, for many estimates.
class Estimator {
 public:
  /// The workload gives the method and the runtime of every estimate, and the limits on loading.
  Estimator(const std::filesystem::path& model, const Workload& workload);

  [[nodiscard]] Profile estimate(const Job& job) const;
  [[nodiscard]] const Program& program() const { return *program_; }

 private:
  std::shared_ptr<const Program> program_;
};

Profile estimate(const std::filesystem::path& model, const Job& job);

/// What a file is, takes and holds, as text. It ends with a command that estimates it, to which `words` are added.
std::string summarize(const std::filesystem::path& model, const Job& job, const std::vector<std::string>& words = {});

/// The CUDA kernels by how well memcast knows them, as text: all of them, or those that the job runs.
std::string list_operators();
std::string list_operators(const std::filesystem::path& model, const Job& job);

struct GraphListing {
  std::string table;
  std::string dot;  ///< For Graphviz.
};

/// The dataflow graph of the job.
GraphListing list_graph(const std::filesystem::path& model, const Job& job);

}  // namespace memcast
