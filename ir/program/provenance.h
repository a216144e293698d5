#pragma once

#include <torch/csrc/jit/api/module.h>

#include <optional>
#include <string>
#include <vector>

namespace memcast {

/// Something that an estimate of a file has to assume.
struct Caveat {
  enum class When : std::uint8_t { kAlways, kInTraining, kInInference, kAtOtherShapes, kIfCheckpointed };

  std::string text;
  When when = When::kAlways;
  std::string source;
  bool is_upper_bound = false;  ///< Otherwise the estimate is approximate.

  /// With `kAtOtherShapes`: it applies only if an example input had this size where the job has another.
  std::optional<std::int64_t> size;
  bool is_about_python = false;  ///< The file is not its Python module here, which matters only if that is what runs.
  std::string module;
  std::string caller;  ///< With `kIfCheckpointed`: the module that calls this one.
};

/// How a file was made, as far as that bears on an estimate.
struct Provenance {
  std::string format = "TorchScript";
  std::string made = "scripted";  ///< Or `traced`, or `exported`.
  bool is_frozen = false;
  bool is_stripped = false;

  /// What to do about sizes and dtypes that are baked in. Empty where none are.
  std::string remedy;

  /// The graph may be wrong for other shapes than its examples', and nothing in it checks them.
  bool trusts_shapes = false;

  /// The first source line that puts a tensor on the CPU by name.
  std::optional<std::string> bakes_in_cpu;

  std::vector<Caveat> caveats;
};

/// Freezing turns weights into constants, and drops the mode unless it is told to keep it.
bool is_frozen(const torch::jit::Module& root);

/// `graph` is the method that will run, inlined, with its devices as they were saved.
Provenance examine_torchscript(const torch::jit::Module& root, torch::jit::Graph& graph, bool has_example_inputs);

/// What the eager runtime has to assume of a file that did not record how long Python kept each tensor.
Caveat lacks_names(const Provenance& provenance);

/// Notes a baked-in CPU, and a baked-in eval mode. `is_recorded` says that all of the graph came from one run.
void examine_graph(Provenance& provenance, torch::jit::Graph& graph, bool is_recorded);

}  // namespace memcast
