#include "ir/provenance.h"

#include <torch/csrc/jit/ir/constants.h>

#include <algorithm>

#include "ir/module_tree.h"
#include "ir/nodes.h"
#include "ir/source_line.h"
#include "ir/values.h"
#include "ir/weightless_load.h"

namespace memcast {
namespace {

using torch::jit::Node;

std::optional<c10::IValue> constant_argument(const Node& node, std::string_view name) {
  const c10::FunctionSchema* schema = node.maybeSchema();
  const auto index = schema != nullptr ? schema->argumentIndexWithName(name) : std::nullopt;
  return index ? torch::jit::toIValue(node.input(static_cast<std::size_t>(*index))) : std::nullopt;
}

/// A dropout or a batch norm that has been told for good not to train.
bool is_switched_off(const Node& node) {
  const std::string_view name = node.kind().toUnqualString();
  if (name == "batch_norm") return constant_argument(node, "training") == c10::IValue(false);
  return name.find("dropout") != std::string_view::npos && constant_argument(node, "train") == c10::IValue(false) &&
         constant_argument(node, "p") != c10::IValue(0.0);
}

const Node* user_of_cpu(const Node& node) {
  if (!is_device_constant(node) || node.s(c10::attr::value) != "cpu" || !node.output()->hasUses()) return nullptr;
  return node.output()->uses().front().user;
}

/// A tensor without dimensions stays on the CPU. This one is a view of a storage that was not read.
bool is_unread_number(const at::Tensor& tensor) {
  return tensor.dim() == 0 && tensor.has_storage() && tensor.storage().nbytes() > kLargestReadTensor;
}

bool uses_unread_values(const torch::jit::Module& root, torch::jit::Graph& graph) {
  bool found = false;
  const auto check = [&](const at::Tensor& tensor) { found = found || is_unread_number(tensor); };
  for_each_constant(graph, check);
  for (const TreeModule& module : list_modules(root._ivalue())) {
    const c10::ClassTypePtr type = module.object->type();
    found = found || type->findMethod("__setstate__") != nullptr;
    for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
      if (!type->is_parameter(slot) && !type->is_buffer(slot)) for_each_tensor(module.object->getSlot(slot), check);
    }
  }
  return found;
}

}  // namespace

Provenance examine(const torch::jit::Module& root, torch::jit::Graph& graph, bool has_example_inputs) {
  Provenance provenance{.is_traced = has_example_inputs,
                        .is_frozen = !root.hasattr("training") && root.parameters().size() == 0,
                        .uses_unread_values = uses_unread_values(root, graph)};
  const auto source_of = [](const Node& node) { return SourceTrail::of(node.sourceRange()).describe(); };
  bool is_first_operator = true;  // Reading a source range is slow, so one speaks for the file.
  for_each_node(*graph.block(), [&](const Node& node) {
    if (node.kind().is_aten() && std::exchange(is_first_operator, false)) {
      provenance.is_traced = provenance.is_traced || was_traced(node.sourceRange());
    }
    if (!provenance.traced_in_eval && !provenance.is_frozen && is_switched_off(node) &&
        (has_example_inputs || was_traced(node.sourceRange()))) {
      provenance.traced_in_eval = source_of(node);
    }
    if (const Node* user = user_of_cpu(node); user != nullptr && !provenance.bakes_in_cpu) {
      provenance.bakes_in_cpu = source_of(*user);
    }
  });
  // Branches on the mode leave no trace at all.
  const bool was_saved_in_eval = root.attr("training", true) == c10::IValue(false);
  if (provenance.is_traced && was_saved_in_eval && !provenance.traced_in_eval) provenance.traced_in_eval = "";
  return provenance;
}

}  // namespace memcast
