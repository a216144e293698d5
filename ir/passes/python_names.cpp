#include "ir/passes/python_names.h"

#include <torch/csrc/jit/runtime/custom_operator.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "ir/graph/nodes.h"
#include "ir/graph/side_effects.h"
#include "ir/graph/source_line.h"
#include "ir/passes/module_markers.h"

namespace memcast {
namespace {

using torch::jit::Graph;
using torch::jit::Node;
using torch::jit::pop;
using torch::jit::Stack;
using torch::jit::Value;

// A running function has a list with a place for each name, so branches and loops need no care.
void make_names(Stack& stack) { stack.emplace_back(c10::impl::GenericList(c10::AnyType::get())); }

void bind_name(Stack& stack) {
  c10::IValue value = pop(stack);
  const auto place = static_cast<std::size_t>(pop(stack).toInt());
  const c10::impl::GenericList names = pop(stack).toList();
  names.resize(std::max(names.size(), place + 1));
  names.set(place, std::move(value));
}

Node* insert_operator(Graph& graph, const char* name, c10::ArrayRef<Value*> inputs) {
  static const torch::jit::RegisterOperators kOperators({
      with_side_effects("memcast::make_names() -> Any", make_names),
      with_side_effects("memcast::bind_name(Any names, int place, Any value) -> ()", bind_name),
      with_side_effects("memcast::hold(Any value) -> ()", [](Stack& stack) { stack.pop_back(); }),
  });
  return graph.insertNode(graph.create(c10::Symbol::fromQualString(name), inputs, 0));
}

bool may_hold_tensors(const c10::TypePtr& type) {
  return type->kind() == c10::TypeKind::TensorType ||
         (!type->is_module() && std::ranges::any_of(type->containedTypes(), may_hold_tensors));
}

bool is_of_name(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_'; }

/// The words of the function as its author wrote it, attributes aside. There are none for a traced one.
std::set<std::string> words_in_source(Graph& graph) {
  std::set<std::string> words;
  std::set<const void*> seen;
  for_each_node(*graph.block(), [&](const Node& node) {
    const auto range = node.sourceRange().findSourceRangeThatGenerated();
    if (!range || !range->source() || !seen.insert(range->source().get()).second || was_traced(node.sourceRange())) {
      return;
    }
    const std::string text = ' ' + range->source()->text_str().str();
    for (auto word = text.begin(); (word = std::find_if(word, text.end(), is_of_name)) != text.end();) {
      const auto end = std::find_if_not(word, text.end(), is_of_name);
      if (*std::prev(word) != '.') words.emplace(word, end);
      word = end;
    }
  });
  return words;
}

class NameKeeper {
 public:
  explicit NameKeeper(Graph& graph) : graph_(graph), words_(words_in_source(graph)) {}

  void run() {
    collect(*graph_.block());
    if (bindings_.empty()) return;
    const torch::jit::WithInsertPoint at_start(graph_.nodes().front());
    Value* names = insert_operator(graph_, "memcast::make_names", {})->addOutput()->setType(c10::AnyType::get());
    for (const auto& [value, place] : bindings_) {
      Node* maker = value->node() == graph_.param_node() ? names->node() : value->node();
      const torch::jit::WithInsertPoint after(maker->kind() == c10::prim::Param ? maker->owningBlock()->nodes().front()
                                                                                : maker->next());
      insert_operator(graph_, "memcast::bind_name", {names, graph_.insertConstant(place), value});
    }
    const torch::jit::WithInsertPoint at_end(graph_.return_node());
    insert_hold(graph_, names);
  }

 private:
  struct Binding {
    Value* value = nullptr;
    std::int64_t place = 0;
  };

  void collect(torch::jit::Block& block) {
    for (Value* input : block.inputs()) collect(input);
    for (Node* node : block.nodes()) {
      for (torch::jit::Block* inner : node->blocks()) collect(*inner);
      for (Value* output : node->outputs()) collect(output);
    }
  }

  void collect(Value* value) {
    const c10::Symbol kind = value->node()->kind();
    if (kind == c10::prim::GetAttr || kind == c10::prim::Uninitialized || !may_hold_tensors(value->type())) return;
    const std::string name = written_name(*value);
    if (name.empty()) return;
    const auto [entry, is_new] = latest_.try_emplace(name, Binding{value, places_});
    Binding& binding = entry->second;
    if (is_new) {
      ++places_;
    } else if (is_used_after(*binding.value, *value->node())) {
      bindings_.push_back({binding.value, places_++});  // It has a second name, as after `residual = x`.
    }
    binding.value = value;
    bindings_.push_back(binding);
  }

  /// Saving numbers each new binding of a name: `x`, `x0`, `x1`. The source tells those from an `x1` of its own.
  [[nodiscard]] std::string written_name(const Value& value) const {
    std::string name = value.hasDebugName() ? value.debugNameBase() : "";
    while (!name.empty() && !words_.contains(name)) {
      if (std::isdigit(static_cast<unsigned char>(name.back())) == 0) return "";
      name.pop_back();
    }
    return name;
  }

  static bool is_used_after(const Value& value, const Node& node) {
    return node.kind() != c10::prim::Param && std::ranges::any_of(value.uses(), [&](const torch::jit::Use& use) {
             return use.user->isAfter(&node) && use.user->isDominatedBy(&node);
           });
  }

  Graph& graph_;
  std::set<std::string> words_;
  std::map<std::string, Binding> latest_;
  std::vector<Binding> bindings_;
  std::int64_t places_ = 0;
};

void hold_arguments(Graph& graph, bool until_return) {
  for_each_node(*graph.block(), [&](Node& node) {
    if (node.kind() != c10::prim::CallMethod || !node.input(0)->type()->is_module()) return;
    const torch::jit::WithInsertPoint here(until_return ? node.next() : &node);
    for (Value* argument : node.inputs()) {
      if (may_hold_tensors(argument->type())) insert_hold(graph, argument);
    }
  });
}

}  // namespace

void keep_python_names(Graph& graph) {
  NameKeeper(graph).run();
  hold_arguments(graph, true);
}

void use_all_arguments(Graph& graph) { hold_arguments(graph, false); }

void hold_arguments_of_marked_calls(Graph& graph) {
  struct Call {
    const Node* enter;
    std::vector<Value*> arguments;
  };
  std::vector<Call> open_calls;
  for_each_node(*graph.block(), [&](Node& node) {
    if (is_enter_marker(node)) {
      open_calls.push_back({&node, {}});
    } else if (is_leave_marker(node)) {
      const torch::jit::WithInsertPoint before(&node);
      for (Value* argument : open_calls.back().arguments) {
        if (node.isDominatedBy(argument->node())) insert_hold(graph, argument);
      }
      open_calls.pop_back();
    } else if (!is_hold(node)) {
      for (Call& call : open_calls) {
        std::ranges::copy_if(node.inputs(), std::back_inserter(call.arguments), [&](const Value* input) {
          const Node* maker = input->node();
          return may_hold_tensors(input->type()) && maker->kind() != c10::prim::GetAttr && maker->isBefore(call.enter);
        });
      }
    }
  });
}

void insert_hold(Graph& graph, Value* value) { insert_operator(graph, "memcast::hold", {value}); }

bool is_hold(const Node& node) { return std::string_view(node.kind().toQualString()) == "memcast::hold"; }

}  // namespace memcast
