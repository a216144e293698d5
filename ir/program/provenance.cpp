#include "ir/program/provenance.h"

#include <fmt/format.h>
#include <torch/csrc/jit/ir/constants.h>

#include <algorithm>
#include <limits>
#include <map>
#include <unordered_set>

#include "ir/archive/weightless_load.h"
#include "ir/graph/module_tree.h"
#include "ir/graph/nodes.h"
#include "ir/graph/source_line.h"
#include "support/torch/values.h"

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
  if (!is_device_constant(node) || node.s(c10::attr::value) != "cpu") return nullptr;
  const auto use = std::ranges::find_if_not(node.output()->uses(), only_inspects_device);
  return use != node.output()->uses().end() ? use->user : nullptr;
}

std::string source_of(const Node& node) { return SourceTrail::of(node.sourceRange()).describe(); }

/// Reading a source range is slow, so the first operator speaks for a graph.
bool starts_traced(torch::jit::Graph& graph) {
  const auto first =
      std::find_if(graph.nodes().begin(), graph.nodes().end(), [](const Node* node) { return node->kind().is_aten(); });
  return first != graph.nodes().end() && was_traced(first->sourceRange());
}

Caveat lacks_training(std::string source) {
  return {
      "it was traced or exported in eval mode, so the dropout masks and batch statistics of training are not counted. "
      "Call train() first",
      Caveat::When::kInTraining, std::move(source)};
}

/// A trace keeps nothing of a branch on the mode, so only the module's own flag tells of one.
bool has_trace_of_eval_mode(const torch::jit::Module& root, bool is_all_traced) {
  std::unordered_set<const void*> seen_types;
  return std::ranges::any_of(list_modules(root._ivalue()), [&](const TreeModule& part) {
    const torch::jit::Module module(part.object);
    if (module.attr("training", true) != c10::IValue(false) || !seen_types.insert(module.type().get()).second) {
      return false;
    }
    const auto forward = module.find_method("forward");
    return forward && forward->function().isGraphFunction() && (is_all_traced || starts_traced(*forward->graph()));
  });
}

/// Tracing unrolls `for t in range(x.size(1))` into constant indices, and turns `x[:, :int(n)]` into a constant end.
void note_baked_sizes(Provenance& provenance, torch::jit::Graph& graph) {
  std::map<std::pair<std::size_t, std::int64_t>, std::map<std::int64_t, const Node*>>
      picks;  // By tensor and dimension.
  std::map<std::int64_t, const Node*> sizes;
  for_each_node(*graph.block(), [&](const Node& node) {
    const auto constant = [&](std::string_view name) {
      const c10::IValue value = constant_argument(node, name).value_or(c10::IValue());
      return value.isInt() ? value.toInt() : -1;
    };
    if (node.kind() == c10::aten::select) {
      const torch::jit::Value* whole = node.input(0);
      while (whole->node()->kind() == c10::aten::slice) whole = whole->node()->input(0);  // Each `:` makes a new one.
      if (constant("index") >= 0) picks[{whole->unique(), constant("dim")}].try_emplace(constant("index"), &node);
    } else if (node.kind() == c10::aten::slice) {
      sizes.try_emplace(constant("end"), &node);
    }
  });
  for (const auto& [place, by_index] : picks) {
    const auto& [last, node] = *by_index.rbegin();
    if (last == std::ssize(by_index) - 1) sizes.try_emplace(last + 1, node);
  }
  for (const auto& [size, node] : sizes) {
    if (size < 2 || size == std::numeric_limits<std::int64_t>::max()) continue;
    provenance.caveats.push_back({.text = fmt::format("the trace takes exactly {} items, as many as its example had, "
                                                      "where the model may take all. Trace it at this shape",
                                                      size),
                                  .when = Caveat::When::kAtOtherShapes,
                                  .source = source_of(*node),
                                  .size = size});
  }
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

bool is_frozen(const torch::jit::Module& root) {
  if (root.parameters().size() > 0) return false;
  if (!root.hasattr("training")) return true;
  bool has_weights = false;
  if (const auto forward = root.find_method("forward"); forward && root.attr("training") == c10::IValue(false)) {
    for_each_constant(*forward->graph(),
                      [&](const at::Tensor& tensor) { has_weights = has_weights || tensor.dim() > 0; });
  }
  return has_weights;
}

Caveat lacks_names(const Provenance& provenance) {
  if (provenance.made == "scripted") {
    return {"Python's names are those that scripting kept, which drops a second name for the same tensor"};
  }
  return {fmt::format("Python's names are guessed from the source lines, since the {} file has lost them",
                      provenance.made)};
}

void examine_graph(Provenance& provenance, torch::jit::Graph& graph, bool is_recorded) {
  bool is_in_eval = provenance.is_frozen;  // That is refused for training, and needs no caveat.
  for_each_node(*graph.block(), [&](const Node& node) {
    if (!is_in_eval && is_switched_off(node) && (is_recorded || was_traced(node.sourceRange()))) {
      is_in_eval = true;
      provenance.caveats.push_back(lacks_training(source_of(node)));
    }
    if (const Node* user = user_of_cpu(node); user != nullptr && !provenance.bakes_in_cpu) {
      provenance.bakes_in_cpu = source_of(*user);
    }
  });
}

Provenance examine_torchscript(const torch::jit::Module& root, torch::jit::Graph& graph, bool has_example_inputs) {
  Provenance provenance{.is_frozen = is_frozen(root)};
  examine_graph(provenance, graph, has_example_inputs);
  if (provenance.caveats.empty() && has_trace_of_eval_mode(root, has_example_inputs)) {
    provenance.caveats.push_back(lacks_training(""));
  }
  if (has_example_inputs || starts_traced(graph)) {
    provenance.made = "traced";
    provenance.remedy = "Tracing bakes in sizes and dtypes: trace it as you will run it.";
    provenance.trusts_shapes = true;
    note_baked_sizes(provenance, graph);
  }
  if (uses_unread_values(root, graph)) {
    provenance.caveats.push_back(
        {"__setstate__ and numbers on the CPU do not depend on large tensors, which were not read"});
  }
  return provenance;
}

}  // namespace memcast
