#pragma once

#include <torch/csrc/jit/api/module.h>

#include <filesystem>
#include <memory>
#include <string>

namespace memcast {

struct LoadOptions {
  bool read_weights = false;
  bool mark_modules = true;  ///< Markers would keep a fusing executor from fusing across modules.
};

/// A model that is ready to run. Running it does not change it.
struct Program {
  std::string name;
  torch::jit::Module root;  ///< On the CPU. Without `has_weights`, its large tensors have sizes but not their values.
  bool has_weights = false;
  c10::FunctionSchema schema;
  std::shared_ptr<torch::jit::Graph> graph;  ///< `forward`, inlined, with a marker around each module call.
  bool has_forks = false;                    ///< The graph runs them in sequence, where PyTorch would overlap them.
};

/// Throws BadInput, or CannotTell for an operator that LibTorch does not have.
Program load_program(const std::filesystem::path& file, const LoadOptions& options = {});

}  // namespace memcast
