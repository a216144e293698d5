#include "ir/inputs/dtype_inference.h"

#include <torch/csrc/jit/ir/constants.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_set>
#include <vector>

namespace memcast {
namespace {

using torch::jit::Node;
using torch::jit::Use;
using torch::jit::Value;

template <class Names>
bool is_among(std::string_view name, const Names& names) {
  return std::ranges::find(names, name) != names.end();
}

std::string_view argument_name(const Use& use) {
  const c10::FunctionSchema* schema = use.user->maybeSchema();
  if (schema == nullptr || use.offset >= schema->arguments().size()) return {};
  return schema->arguments()[use.offset].name();
}

std::optional<c10::ScalarType> demand_of(const Use& use) {
  constexpr auto kLossesOverClasses = std::to_array<std::string_view>(
      {"cross_entropy_loss", "nll_loss", "nll_loss_nd", "nll_loss2d", "multi_margin_loss", "multilabel_margin_loss"});
  const std::string_view operation = use.user->kind().toUnqualString();
  const std::string_view argument = argument_name(use);
  if (argument == "indices" || argument == "index" || argument == "offsets" || operation == "one_hot" ||
      (argument == "target" && is_among(operation, kLossesOverClasses))) {
    return c10::kLong;
  }
  if (argument == "condition" || (argument == "mask" && operation.starts_with("masked_"))) return c10::kBool;
  return std::nullopt;
}

/// Whether a result of this use can be an integer or a bool only if the operand is.
bool passes_dtype_on(const Use& use) {
  constexpr auto kFromFirst = std::to_array<std::string_view>(
      {"view",      "reshape",     "flatten",     "unflatten",  "squeeze",       "unsqueeze",
       "transpose", "t",           "permute",     "expand",     "expand_as",     "view_as",
       "slice",     "select",      "narrow",      "contiguous", "clone",         "detach",
       "repeat",    "flip",        "roll",        "pad",        "cat",           "stack",
       "chunk",     "split",       "unbind",      "clamp",      "abs",           "index",
       "gather",    "masked_fill", "triu",        "tril",       "bitwise_not",   "index_select",
       "remainder", "cuda",        "__getitem__", "ListUnpack", "unchecked_cast"});
  constexpr auto kFromAny = std::to_array<std::string_view>({"add", "sub", "mul", "ListConstruct"});
  const std::string_view operation = use.user->kind().toUnqualString();
  if (operation == "to" && use.offset == 0) {  // A move between devices, not a cast.
    const c10::FunctionSchema* schema = use.user->maybeSchema();
    const auto dtype = schema != nullptr ? schema->argumentIndexWithName("dtype") : std::nullopt;
    return dtype && use.user->input(static_cast<std::size_t>(*dtype))->mustBeNone();
  }
  return (use.offset == 0 && is_among(operation, kFromFirst)) || is_among(operation, kFromAny);
}

std::vector<const Value*> carriers_of(const Use& use) {
  const Node& user = *use.user;
  const Node* owner = user.owningBlock()->owningNode();
  if (user.kind() == c10::prim::Return && owner != nullptr && owner->kind() == c10::prim::If) {
    return {owner->outputs()[use.offset]};
  }
  if (!passes_dtype_on(use)) return {};
  return {user.outputs().begin(), user.outputs().end()};
}

/// The values that may be the container's item at `key`.
std::vector<const Value*> reads_of_item(const Value& container, const c10::IValue& key) {
  std::vector<const Value*> items;
  for (const Use& use : container.uses()) {
    const Node& user = *use.user;
    const std::string_view operation = user.kind().toUnqualString();
    if (use.offset != 0) continue;
    if (operation == "unchecked_cast") {
      std::ranges::copy(reads_of_item(*user.output(), key), std::back_inserter(items));
    } else if (operation == "TupleUnpack" || operation == "ListUnpack") {
      if (key.isInt() && key.toInt() < std::ssize(user.outputs())) {
        items.push_back(user.outputs()[static_cast<std::size_t>(key.toInt())]);
      }
    } else if (operation == "TupleIndex" || operation == "__getitem__" || operation == "get") {
      const c10::IValue asked = torch::jit::toIValue(user.input(1)).value_or(key);
      if (asked.tagKind() == key.tagKind() && asked == key) items.push_back(user.output());
    } else if (operation == "cat" || operation == "stack") {
      items.push_back(user.output());
    }
  }
  return items;
}

}  // namespace

std::optional<c10::ScalarType> dtype_demanded_of(const Value& input, std::span<const c10::IValue> keys) {
  std::vector<const Value*> queue{&input};
  for (const c10::IValue& key : keys) {
    for (const Value* container : std::exchange(queue, {})) {
      std::ranges::copy(reads_of_item(*container, key), std::back_inserter(queue));
    }
  }
  std::unordered_set<const Value*> seen(queue.begin(), queue.end());
  for (std::size_t next = 0; next < queue.size(); ++next) {
    for (const Use& use : queue[next]->uses()) {
      if (const auto dtype = demand_of(use)) return dtype;
      for (const Value* carrier : carriers_of(use)) {
        if (seen.insert(carrier).second) queue.push_back(carrier);
      }
    }
  }
  return std::nullopt;
}

std::vector<std::string> keys_read_from(const Value& dict) {
  constexpr auto kLookUps = std::to_array<std::string_view>({"__getitem__", "get", "pop", "__contains__"});
  std::vector<std::string> keys;
  for (const Use& use : dict.uses()) {
    const std::string_view operation = use.user->kind().toUnqualString();
    std::vector<std::string> found;
    if (operation == "unchecked_cast") found = keys_read_from(*use.user->output());
    if (use.offset == 0 && is_among(operation, kLookUps)) {
      const c10::IValue key = torch::jit::toIValue(use.user->input(1)).value_or(c10::IValue());
      if (key.isString() || key.isInt()) found = {key.isString() ? key.toStringRef() : std::to_string(key.toInt())};
    }
    std::ranges::copy_if(found, std::back_inserter(keys), [&](const std::string& key) { return !is_among(key, keys); });
  }
  return keys;
}

}  // namespace memcast
