// Builds small TorchScript files for tests, and keeps LibTorch out of their includes.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "estimator/estimate.h"

namespace memcast::testing {

/// Float32 zeros. Within one file, those with the same `tie` are one tensor.
struct Weight {
  std::string name;
  std::vector<std::int64_t> shape;
  std::string tie;
};

struct Scripted {
  std::string name;  ///< Its attribute in its parent.
  std::string type = "Model";
  std::vector<Weight> parameters;
  std::vector<Weight> buffers;
  std::vector<Scripted> children;
  std::string forward;  ///< From the opening bracket on: `(self, x): return x`.
};

Scripted linear(std::string name, std::int64_t inputs, std::int64_t outputs);

/// A module without children or weights that returns `expression` of `x`.
Scripted function(std::string name, const std::string& expression);

/// A path in the build tree, in a folder of the running test's own.
std::filesystem::path scratch_path(const std::string& name);

std::filesystem::path save(const Scripted& model, const std::string& file_name = "model.pt");

Job training(std::vector<std::string> input_shapes, OptimizerKind optimizer = OptimizerKind::kNone);
Job inference(std::vector<std::string> input_shapes);

std::string read_file(const std::filesystem::path& path);

}  // namespace memcast::testing
