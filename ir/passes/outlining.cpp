#include "ir/passes/outlining.h"

#include <ranges>
#include <unordered_map>

#include "ir/graph/nodes.h"
#include "ir/passes/module_markers.h"

namespace memcast {
namespace {

using torch::jit::Node;
using torch::jit::Value;

/// Follows a chain of attributes down from `self`.
ObjectPtr module_in(const Value& value, const ObjectPtr& root) {
  if (&value == value.owningGraph()->inputs().front()) return root;
  const Node& node = *value.node();
  if (node.kind() == c10::prim::unchecked_cast) return module_in(*node.input(), root);
  const ObjectPtr owner = node.kind() == c10::prim::GetAttr ? module_in(*node.input(), root) : ObjectPtr();
  const c10::IValue attribute = owner ? owner->getAttr(node.s(c10::attr::name)) : c10::IValue();
  return attribute.isObject() ? attribute.toObject() : ObjectPtr();
}

}  // namespace

std::vector<MarkedCall> find_marked_calls(torch::jit::Graph& graph, const std::vector<TreeModule>& modules) {
  std::unordered_map<const void*, std::string> paths;
  for (const TreeModule& module : modules) paths[module.object.get()] = module.path;
  std::vector<MarkedCall> calls;
  std::vector<std::size_t> open;
  for_each_node(*graph.block(), [&](Node& node) {
    if (is_enter_marker(node)) {
      open.push_back(calls.size());
      calls.push_back({paths[module_in(*node.input(), modules.front().object).get()], &node});
    } else if (is_leave_marker(node)) {
      calls[open.back()].leave = &node;
      open.pop_back();
    }
  });
  std::erase_if(calls, [](const MarkedCall& call) {
    return call.path.empty() || call.leave == nullptr || call.enter->owningBlock() != call.leave->owningBlock();
  });
  return calls;
}

void outline(const MarkedCall& call, c10::Symbol kind) {
  const auto body = std::make_shared<torch::jit::Graph>();
  Node* caller = call.enter->owningGraph()->create(kind, 0)->insertAfter(call.leave)->g_(c10::attr::Subgraph, body);
  std::unordered_map<Value*, Value*> twins;
  const auto twin_of = [&](Value* value) {
    Value*& twin = twins[value];
    if (twin == nullptr) twin = body->addInput()->copyMetadata(caller->addInput(value));
    return twin;
  };

  std::vector<Node*> nodes;
  for (Node* node = call.enter; node != caller; node = node->next()) {
    nodes.push_back(node);
    Node* copy = body->appendNode(body->createClone(node, twin_of));
    for (Value* output : node->outputs()) {
      twins[output] = copy->output(output->offset());
      if (std::ranges::any_of(output->uses(), [&](const auto& use) { return use.user->isAfter(caller); })) {
        body->registerOutput(twins[output]);
        output->replaceAllUsesAfterNodeWith(caller, caller->addOutput()->setType(output->type()));
      }
    }
  }
  for (Node* node : std::views::reverse(nodes)) node->destroy();
}

}  // namespace memcast
