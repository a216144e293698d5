#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include "support/torch/values.h"

namespace memcast {

/// Visits each node before those in its branches and loop bodies.
template <class Visit>
void for_each_node(torch::jit::Block& block, const Visit& visit) {
  for (torch::jit::Node* node : block.nodes()) {
    visit(*node);
    for (torch::jit::Block* inner : node->blocks()) for_each_node(*inner, visit);
  }
}

inline bool is_device_constant(const torch::jit::Node& node) {
  return node.kind() == c10::prim::Constant && node.hasAttribute(c10::attr::value) &&
         node.output()->type()->kind() == c10::TypeKind::DeviceObjType;
}

/// Whether the model only looks at a device here, as in `x.device == torch.device("cpu")`, and puts nothing on it.
inline bool only_inspects_device(const torch::jit::Use& use) {
  const std::string_view name = use.user->kind().toUnqualString();
  return name == "eq" || name == "ne" || name == "type" || name == "index" || name == "str" || name == "format";
}

/// A constant that is a tensor, or a list, tuple or dict that may hold some. Anything else is None.
inline c10::IValue tensors_of_constant(const torch::jit::Node& node) {
  if (node.kind() != c10::prim::Constant || !node.hasAttribute(c10::attr::value)) return {};
  const torch::jit::AttributeKind kind = node.kindOf(c10::attr::value);
  if (kind == torch::jit::AttributeKind::t) return node.t(c10::attr::value);
  return kind == torch::jit::AttributeKind::ival ? node.ival(c10::attr::value) : c10::IValue();
}

/// Visits the tensors in a graph's constants, in order.
template <class Visit>
void for_each_constant(torch::jit::Graph& graph, const Visit& visit) {
  for_each_node(*graph.block(),
                [&](const torch::jit::Node& node) { for_each_tensor(tensors_of_constant(node), visit); });
}

}  // namespace memcast
