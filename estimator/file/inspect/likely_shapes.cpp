#include "estimator/file/inspect/likely_shapes.h"

#include <fmt/format.h>

#include "ir/graph/nodes.h"
#include "ir/inputs/input_binding.h"

namespace memcast {
namespace {

constexpr std::size_t kMostCandidates = 12;

std::vector<std::string> shapes_for_features(const Program& program) {
  std::vector<at::Tensor> weights;
  for (const at::Tensor& parameter : program.root.parameters()) weights.push_back(parameter);
  for_each_node(*program.graph->block(), [&](const torch::jit::Node& node) {  // A frozen model's, as they are used.
    for (const torch::jit::Value* input : node.inputs()) {
      for_each_tensor(tensors_of_constant(*input->node()),
                      [&](const at::Tensor& constant) { weights.push_back(constant); });
    }
  });
  // A convolution is likely to come first, even where a position table is declared before it.
  auto weight = std::ranges::find_if(weights, [](const at::Tensor& tensor) { return tensor.dim() > 3; });
  if (weight == weights.end()) {
    weight = std::ranges::find_if(weights, [](const at::Tensor& tensor) { return tensor.dim() > 1; });
  }
  if (weight == weights.end()) return {"8x128"};
  const std::int64_t features = weight->size(1);
  if (weight->dim() == 2) return {fmt::format("8x{}", features), fmt::format("8x128x{}", features)};
  if (weight->dim() == 3) return {fmt::format("8x{}x1024", features)};
  return {fmt::format("8x{}x{}224x224", features, weight->dim() > 4 ? "16x" : "")};
}

}  // namespace

std::vector<std::vector<std::string>> likely_shapes(const Program& program) {
  std::vector<std::vector<std::string>> candidates{{}};
  for (std::size_t index = 0; index < arguments_of(program).size(); ++index) {
    const c10::Argument& argument = arguments_of(program)[index];
    if (argument.default_value() ||
        (argument.type()->kind() != c10::TypeKind::TensorType && *argument.type() != *c10::ListType::ofTensors())) {
      continue;
    }
    const bool is_features = c10::isFloatingType(infer_dtype(program, index, {}, std::nullopt));
    const std::vector<std::string> shapes =
        is_features ? shapes_for_features(program) : std::vector<std::string>{"8x128", "8"};
    for (const std::vector<std::string>& start : std::exchange(candidates, {})) {
      for (const std::string& shape : shapes) {
        if (candidates.size() < kMostCandidates) {
          candidates.emplace_back(start).push_back(fmt::format("{}={}", argument.name(), shape));
        }
      }
    }
  }
  return candidates;
}

}  // namespace memcast
