#include "ir/passes/number_uses.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/csrc/jit/ir/constants.h>

#include <algorithm>
#include <initializer_list>
#include <set>
#include <string_view>

namespace memcast {
namespace {

using c10::TypeKind;
using torch::jit::Block;
using torch::jit::Node;
using torch::jit::Use;
using torch::jit::Value;

bool is_one_of(const Node& node, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, node.kind().toUnqualString()) != names.end();
}

bool is_number(const Value* value) {
  const TypeKind kind = value->type()->kind();
  return kind == TypeKind::IntType || kind == TypeKind::FloatType || kind == TypeKind::NumberType ||
         kind == TypeKind::BoolType;
}

bool is_tensor(const Value* value) { return value->type()->kind() == TypeKind::TensorType; }

bool is_arithmetic(const Node& node) {
  return node.blocks().empty() && node.outputs().size() == 1 && is_number(node.output()) &&
         std::ranges::all_of(node.inputs(), is_number);
}

/// The number becomes elements of the node's result, and has no say in its size.
bool is_operand(const Use& use) {
  const Node& node = *use.user;
  const c10::FunctionSchema* schema = node.maybeSchema();
  if (schema == nullptr || node.outputs().size() != 1 || !is_tensor(node.output())) return false;
  if (is_one_of(node, {"tensor", "as_tensor", "scalar_tensor", "NumToTensor", "wrap_number", "fill_", "where",
                       "masked_fill", "masked_fill_", "full", "full_like", "new_full"})) {
    return true;  // Their sizes come as lists.
  }
  const auto operation = c10::Dispatcher::singleton().findOp(schema->operator_name());
  return operation && operation->hasTag(at::Tag::pointwise);
}

/// The node whose block gives the value back, if it does. That of the whole graph has none.
Node* owner_of(const Use& use) {
  return use.user->kind() == c10::prim::Return ? use.user->owningBlock()->owningNode() : nullptr;
}

bool leaves_graph(const Use& use) {
  if (use.user->kind() == c10::prim::Return) return owner_of(use) == nullptr;
  return is_one_of(*use.user, {"TupleConstruct", "ListConstruct", "DictConstruct"}) &&
         std::ranges::all_of(use.user->output()->uses(), leaves_graph);
}

/// The values that this use makes of a number, or nothing if memcast cannot rule out a size.
std::optional<std::vector<Value*>> successors(const Use& use) {
  using Values = std::vector<Value*>;
  Node& user = *use.user;
  if (is_one_of(user, {"Print", "format", "str"}) || leaves_graph(use)) return Values();
  if (is_arithmetic(user) || is_operand(use)) return Values{user.output()};
  Node* owner = owner_of(use);
  if (owner != nullptr && owner->kind() == c10::prim::If) return Values{owner->output(use.offset)};

  // A loop takes its trip count and its condition before the values that it carries. Its body gives back a condition.
  Node& loop = owner != nullptr ? *owner : user;
  const std::size_t first_carried = owner != nullptr ? 1 : 2;
  if (loop.kind() != c10::prim::Loop || use.offset < first_carried) return std::nullopt;
  const std::size_t carried = use.offset - first_carried;
  return Values{loop.output(carried), loop.blocks().front()->inputs()[carried + 1]};
}

std::optional<bool> constant_bool(const Value& value) {
  if (value.node()->kind() != c10::aten::__not__) return torch::jit::constant_as<bool>(&value);
  const std::optional<bool> negated = constant_bool(*value.node()->input());
  return negated ? std::optional(!*negated) : std::nullopt;
}

const Block& side_of(const Node& branch, bool condition) { return *branch.blocks()[condition ? 0 : 1]; }

bool always_raises(const Block& block) {
  return std::any_of(block.nodes().begin(), block.nodes().end(), [](const Node* node) {
    if (node->kind() != c10::prim::If) return node->kind() == c10::prim::RaiseException;
    const std::optional<bool> fixed = constant_bool(*node->input());
    return always_raises(side_of(*node, fixed.value_or(true))) && always_raises(side_of(*node, fixed.value_or(false)));
  });
}

bool branch_raises_if(const Node& branch, bool value) {
  const Block& side = side_of(branch, value);
  if (always_raises(side)) return true;
  // `a and b` is a branch on `a`, of which one side gives False.
  for (std::size_t index = 0; index < side.outputs().size(); ++index) {
    const Value& given = *side.outputs()[index];
    if (given.type()->kind() != TypeKind::BoolType) continue;
    const std::optional<bool> fixed = &given == branch.input() ? value : constant_bool(given);
    if (fixed && raises_if(*branch.output(index), *fixed)) return true;
  }
  return false;
}

}  // namespace

bool reads_number(const Node& node) {
  return node.outputs().size() == 1 && is_number(node.output()) && !node.inputs().empty() && is_tensor(node.input(0)) &&
         is_one_of(node, {"Bool", "Int", "Float", "item", "IntImplicit", "FloatImplicit", "ScalarImplicit",
                          "is_nonzero", "equal", "allclose", "_local_scalar_dense"});
}

std::optional<std::vector<Value*>> ends_of_number(Value& number) {
  std::vector<Value*> ends;
  std::set<Value*> seen{&number};
  for (std::vector<Value*> waiting{&number}; !waiting.empty();) {
    Value* value = waiting.back();
    waiting.pop_back();
    if (is_tensor(value) || value->type()->kind() == TypeKind::BoolType) {
      ends.push_back(value);
      continue;
    }
    for (const Use& use : value->uses()) {
      const auto made = successors(use);
      if (!made) return std::nullopt;
      std::ranges::copy_if(*made, std::back_inserter(waiting), [&](Value* each) { return seen.insert(each).second; });
    }
  }
  return ends;
}

bool raises_if(const Value& condition, bool value) {
  return condition.hasUses() && std::ranges::all_of(condition.uses(), [value](const Use& use) {
           const Node& user = *use.user;
           if (user.kind() == c10::aten::__not__) return raises_if(*user.output(), !value);
           if (user.kind() == c10::prim::unchecked_cast) return raises_if(*user.output(), value);
           if (user.kind() == c10::prim::If) return branch_raises_if(user, value);
           if (is_one_of(user, {"_assert_scalar", "require"})) return !value;
           const Node* owner = owner_of(use);
           return owner != nullptr && owner->kind() == c10::prim::If && raises_if(*owner->output(use.offset), value);
         });
}

}  // namespace memcast
