#pragma once

#include <torch/csrc/jit/api/module.h>

#include <filesystem>
#include <memory>
#include <string>

namespace memcast {

/// A model that is ready to run. Running it does not change it.
struct Program {
  std::string name;
  torch::jit::Module root;  ///< On the CPU. Its large tensors have sizes, but not the file's values.
  c10::FunctionSchema schema;
  std::shared_ptr<torch::jit::Graph> graph;  ///< `forward`, inlined, with a marker around each module call.
  bool has_forks = false;                    ///< The graph runs them in sequence, where PyTorch would overlap them.
};

/// Throws BadInput, or CannotTell for an operator that LibTorch does not have.
Program load_program(const std::filesystem::path& file);

}  // namespace memcast
