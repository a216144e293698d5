// What `memcast inspect` prints. Each function throws BadInput or CannotTell.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "search/job.h"

namespace memcast {

/// What a file is, takes and holds. It ends with a command that estimates it, to which `words` are added.
std::string summarize(const std::filesystem::path& model, const Job& job, const std::vector<std::string>& words = {});

/// The CUDA kernels by how well memcast knows them: all of them, or those that the job runs.
std::string list_operators();
std::string list_operators(const std::filesystem::path& model, const Job& job);

struct GraphListing {
  std::string table;
  std::string dot;  ///< For Graphviz.
};

/// The dataflow graph of the job.
GraphListing list_graph(const std::filesystem::path& model, const Job& job);

}  // namespace memcast
