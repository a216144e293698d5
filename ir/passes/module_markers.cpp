#include "ir/passes/module_markers.h"

#include <torch/csrc/jit/frontend/function_schema_parser.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

#include "ir/graph/model_guard.h"
#include "ir/graph/nodes.h"
#include "ir/graph/side_effects.h"

namespace memcast {
namespace {

using torch::jit::Node;
using torch::jit::Stack;

MarkerListener* listener() { return current_run().listener; }

void enter(Stack& stack) {
  const c10::IValue module = torch::jit::pop(stack);
  ++current_run().call_depth;
  ModelGuard::count_depth(1);
  if (listener() != nullptr) listener()->enter(module.toObjectRef());
}

void leave(Stack& /*stack*/) {
  --current_run().call_depth;
  ModelGuard::count_depth(-1);
  if (listener() != nullptr) listener()->leave();
}

void iterate(Stack& /*stack*/) { ModelGuard::count_iteration(); }

void expect_view(Stack& stack) {
  const auto values = torch::jit::last(stack, 3);
  const at::Tensor& result = values[1].toTensor();
  if (listener() != nullptr && result.numel() > 0 && !result.is_alias_of(values[0].toTensor())) {
    listener()->warn(values[2].toStringRef());
  }
  torch::jit::drop(stack, 3);
}

constexpr const char* kBackwardMarker = "memcast::backward";

/// The node stands for the operator that it names.
torch::jit::Operation make_backward(const Node* node) {
  const auto wrapped = torch::jit::findOperatorFor(torch::jit::parseName(node->s(c10::attr::name)));
  return [run = wrapped->getOperation()](Stack& stack) mutable {
    listener() != nullptr ? listener()->run_backward([&] { run(stack); }) : run(stack);
  };
}

void register_markers() {
  static const torch::jit::RegisterOperators kMarkers({
      with_side_effects("memcast::enter(Any module) -> ()", enter),
      with_side_effects("memcast::leave() -> ()", leave),
      with_side_effects("memcast::iterate() -> ()", iterate),
      with_side_effects("memcast::expect_view(Tensor source, Tensor result, str warning) -> ()", expect_view),
      torch::jit::Operator(c10::Symbol::fromQualString(kBackwardMarker), make_backward,
                           c10::AliasAnalysisKind::CONSERVATIVE),
  });
}

Node* marker(torch::jit::Graph& graph, const char* name, c10::ArrayRef<torch::jit::Value*> inputs = {}) {
  register_markers();
  return graph.create(c10::Symbol::fromQualString(name), inputs, 0);
}

bool calls_submodule(const Node& node, const torch::jit::Graph& graph) {
  if (node.kind() != c10::prim::CallMethod || !node.input(0)->type()->is_module()) return false;
  return graph.inputs().empty() || node.input(0) != graph.inputs().front();
}

}  // namespace

void insert_enter_marker(torch::jit::Graph& graph, torch::jit::Value* module) {
  graph.insertNode(marker(graph, "memcast::enter", {module}));
}

void insert_leave_marker(torch::jit::Graph& graph) { graph.insertNode(marker(graph, "memcast::leave")); }

void insert_view_check(torch::jit::Graph& graph, torch::jit::Value* source, torch::jit::Value* result,
                       const std::string& warning) {
  graph.insertNode(marker(graph, "memcast::expect_view", {source, result, graph.insertConstant(warning)}));
}

void mark_backward_calls(torch::jit::Graph& graph) {
  std::vector<Node*> calls;
  for_each_node(*graph.block(), [&](Node& node) {
    if (node.kind() == c10::aten::grad || node.kind() == c10::aten::backward) calls.push_back(&node);
  });
  for (Node* call : calls) {
    Node* wrapper = marker(graph, kBackwardMarker, call->inputs())->insertBefore(call)->copyMetadata(call);
    wrapper->s_(c10::attr::name, c10::toString(call->schema().operator_name()));
    for (torch::jit::Value* output : call->outputs())
      output->replaceAllUsesWith(wrapper->addOutput()->copyMetadata(output));
    call->destroy();
  }
}

bool is_enter_marker(const Node& node) { return std::string_view(node.kind().toQualString()) == "memcast::enter"; }
bool is_leave_marker(const Node& node) { return std::string_view(node.kind().toQualString()) == "memcast::leave"; }

void mark_module_calls(torch::jit::Graph& graph) {
  for_each_node(*graph.block(), [&](Node& node) {
    if (node.kind() == c10::prim::Loop) node.blocks().front()->prependNode(marker(graph, "memcast::iterate"));
    if (!calls_submodule(node, graph)) return;
    marker(graph, "memcast::enter", {node.input(0)})->insertBefore(&node);
    marker(graph, "memcast::leave")->insertAfter(&node);
  });
}

std::set<const c10::Type*> callers_of_submodules(torch::jit::Graph& graph) {
  std::set<const c10::Type*> callers;
  std::vector<const c10::Type*> open{graph.inputs().front()->type().get()};
  for_each_node(*graph.block(), [&](const Node& node) {
    if (is_leave_marker(node)) open.pop_back();
    if (!is_enter_marker(node)) return;
    callers.insert(open.back());
    open.push_back(node.input(0)->type().get());
  });
  return callers;
}

int marker_depth() { return current_run().call_depth; }

void leave_markers_until(int outer_depth) {
  for (Stack unused; current_run().call_depth > outer_depth;) leave(unused);
}

}  // namespace memcast
