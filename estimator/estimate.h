// The estimator's interface. It keeps LibTorch out of its users' includes.
//
// Each function throws BadInput or CannotTell. One may run at a time in a process.
#pragma once

#include <filesystem>
#include <string>

#include "estimator/job.h"
#include "report/profile.h"

namespace memcast {

Profile estimate(const std::filesystem::path& model, const Job& job);

/// What a model takes and holds, as text.
std::string summarize(const std::filesystem::path& model);

struct GraphListing {
  std::string table;
  std::string dot;  ///< For Graphviz.
};

/// The dataflow graph of the job.
GraphListing list_graph(const std::filesystem::path& model, const Job& job);

}  // namespace memcast
