#pragma once

#include <torch/csrc/jit/api/module.h>

#include <optional>
#include <string>

namespace memcast {

/// How a file was made, as far as that bears on an estimate.
struct Provenance {
  bool is_traced = false;
  bool is_frozen = false;
  bool is_stripped = false;

  /// Where a part was traced in eval mode: its source line, or empty text if that is not known.
  std::optional<std::string> traced_in_eval;

  /// The first source line that names the CPU as a tensor's device.
  std::optional<std::string> bakes_in_cpu;

  /// Code on the CPU may have used a tensor whose values were not read.
  bool uses_unread_values = false;
};

/// `graph` is the method that will run, inlined, with its devices as they were saved.
Provenance examine(const torch::jit::Module& root, torch::jit::Graph& graph, bool has_example_inputs);

}  // namespace memcast
