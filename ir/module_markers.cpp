#include "ir/module_markers.h"

#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

#include "ir/confinement.h"
#include "ir/nodes.h"

namespace memcast {
namespace {

using torch::jit::Node;
using torch::jit::Stack;

thread_local MarkerListener* listener = nullptr;

void enter(Stack& stack) {
  const c10::IValue module = torch::jit::pop(stack);
  Confinement::count_depth(1);
  if (listener != nullptr) listener->enter(module.toObjectRef());
}

void leave(Stack& /*stack*/) {
  Confinement::count_depth(-1);
  if (listener != nullptr) listener->leave();
}

void iterate(Stack& /*stack*/) { Confinement::count_iteration(); }

void register_markers() {
  // Conservative aliasing means side effects, which keeps the markers from being removed as dead code.
  static const torch::jit::RegisterOperators kMarkers({
      torch::jit::Operator("memcast::enter(Any module) -> ()", enter, c10::AliasAnalysisKind::CONSERVATIVE),
      torch::jit::Operator("memcast::leave() -> ()", leave, c10::AliasAnalysisKind::CONSERVATIVE),
      torch::jit::Operator("memcast::iterate() -> ()", iterate, c10::AliasAnalysisKind::CONSERVATIVE),
  });
}

bool calls_submodule(const Node& node, const torch::jit::Graph& graph) {
  if (node.kind() != c10::prim::CallMethod || !node.input(0)->type()->is_module()) return false;
  return graph.inputs().empty() || node.input(0) != graph.inputs().front();
}

}  // namespace

void mark_module_calls(torch::jit::Graph& graph) {
  register_markers();
  static const auto kEnter = c10::Symbol::fromQualString("memcast::enter");
  static const auto kLeave = c10::Symbol::fromQualString("memcast::leave");
  static const auto kIterate = c10::Symbol::fromQualString("memcast::iterate");
  for_each_node(*graph.block(), [&](Node& node) {
    if (node.kind() == c10::prim::Loop) node.blocks().front()->prependNode(graph.create(kIterate, 0));
    if (!calls_submodule(node, graph)) return;
    graph.create(kEnter, {node.input(0)}, 0)->insertBefore(&node);
    graph.create(kLeave, 0)->insertAfter(&node);
  });
}

bool may_call_submodules(const c10::ClassType& module) {
  bool found = false;
  for (torch::jit::Function* method : module.methods()) {
    if (!method->isGraphFunction()) continue;
    torch::jit::Graph& graph = *torch::jit::toGraphFunction(*method).graph();
    for_each_node(*graph.block(), [&](const Node& node) { found = found || calls_submodule(node, graph); });
  }
  return found;
}

MarkerListener::MarkerListener() { listener = this; }
MarkerListener::~MarkerListener() { listener = nullptr; }

}  // namespace memcast
