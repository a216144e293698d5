#include "ir/exported/input_checks.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/frontend/resolver.h>

#include <limits>
#include <map>

#include "ir/exported/helper_operators.h"
#include "support/text.h"

namespace memcast::exported {
namespace {

using torch::jit::Graph;
using torch::jit::Value;

constexpr std::int64_t kUnbounded = std::numeric_limits<std::int64_t>::max();

/// The ranges go by `s23` or `2*s23 + 1`, where a size is written `Add(Mul(Integer(2), Symbol('s23', ...)),
/// Integer(1))`.
std::string range_key(const std::string& expression, const Document& ranges) {
  const std::vector<std::string_view> parts = split(expression, '\'');
  if (parts.size() != 3) return "";
  if (expression.starts_with("Symbol(")) return std::string(parts[1]);
  std::vector<std::string> keys;
  for (const auto& range : ranges.items()) {
    const std::string padded = range.key() + ' ';
    if (range.key() != parts[1] && padded.find(fmt::format("{} ", parts[1])) != std::string::npos) {
      keys.push_back(range.key());
    }
  }
  return keys.size() == 1 ? keys.front() : "";  // Otherwise the guards tie the sizes to each other.
}

std::pair<std::int64_t, std::int64_t> range_of(const Document& size, const Document& ranges) {
  if (!size.contains("as_expr")) return {example_size(size), example_size(size)};
  const std::string symbol = range_key(size.at("as_expr").at("expr_str"), ranges);
  if (!ranges.contains(symbol)) return {0, kUnbounded};
  const auto bound = [&](const char* side, std::int64_t none) {
    return ranges.at(symbol).at(side).is_number_integer() ? ranges.at(symbol).at(side).get<std::int64_t>() : none;
  };
  // The exporter reasons as if sizes were at least 2, and PyTorch lets 0 and 1 pass all the same.
  return {bound("min_val", 0) > 2 ? bound("min_val", 0) : 0, bound("max_val", kUnbounded)};
}

void check_shapes(const Document& exported, std::span<const CheckedInput> inputs, Graph& graph) {
  std::map<std::string, std::pair<Value*, std::string>> first_uses;  // Of each expression: its size, and where.
  for (const CheckedInput& input : inputs) {
    if (input.value->type()->kind() != c10::TypeKind::TensorType) continue;
    const auto& sizes =
        list_at(exported.at("graph_module").at("graph").at("tensor_values").at(input.graph_name), "sizes");
    std::vector<std::int64_t> lowest(sizes.size());
    std::vector<std::int64_t> highest(sizes.size());
    for (std::size_t index = 0; index < sizes.size(); ++index) {
      std::tie(lowest[index], highest[index]) = range_of(sizes[index], exported.at("range_constraints"));
    }
    insert_helper(
        graph, "require_shape",
        {input.value, graph.insertConstant(lowest), graph.insertConstant(highest), graph.insertConstant(input.label)});

    for (std::size_t index = 0; index < sizes.size(); ++index) {
      if (!sizes[index].contains("as_expr")) continue;
      Value* size = graph.insert(c10::aten::size, {input.value, static_cast<std::int64_t>(index)});
      const std::string where = fmt::format("dimension {} of {}", index, input.label);
      const auto [first, is_new] = first_uses.try_emplace(sizes[index].at("as_expr").at("expr_str"), size, where);
      if (is_new) continue;
      insert_requirement(graph, graph.insert(c10::aten::eq, {size, first->second.first}),
                         fmt::format("{} was exported as equal to {}", where, first->second.second));
    }
  }
}

void replace_all(std::string& text, const std::string& old_text, const std::string& new_text) {
  for (std::size_t at = 0; (at = text.find(old_text, at)) != std::string::npos; at += new_text.size()) {
    text.replace(at, old_text.size(), new_text);
  }
}

/// A guard is a Python expression of the inputs' sizes, and TorchScript compiles nearly all of them.
bool check_guard(const std::string& guard, std::span<const CheckedInput> inputs, Graph& graph) {
  std::string code = guard;
  std::string shown = guard;
  std::vector<std::string> parameters;
  std::vector<Value*> values;
  for (const CheckedInput& input : inputs) {
    const std::string name = fmt::format("input{}", values.size());
    for (const std::string& alias : input.guard_names) {
      replace_all(code, alias, name);
      replace_all(shown, alias, input.label);
    }
    parameters.push_back(fmt::format("{}: {}", name, input.value->type()->annotation_str()));
    values.push_back(input.value);
  }
  for (const char* function : {"floor", "ceil", "sqrt"}) {
    replace_all(code, fmt::format("math.{}", function), fmt::format("torch.{}", function));
  }
  replace_all(code, "math.trunc", "int");
  if (code.find_first_of("\r\n") != std::string::npos) return false;

  torch::jit::CompilationUnit unit;
  try {
    unit.define(std::nullopt,
                fmt::format("def guard({}) -> bool:\n  return bool({})\n", fmt::join(parameters, ", "), code),
                torch::jit::nativeResolver(), nullptr);
  } catch (const std::exception&) {
    return false;
  }
  Value* holds =
      torch::jit::insertGraph(graph, *torch::jit::toGraphFunction(unit.get_function("guard")).graph(), values).at(0);
  insert_requirement(graph, holds, "it was exported only for inputs where " + shown);
  return true;
}

}  // namespace

void add_input_checks(const Document& exported, std::span<const CheckedInput> inputs, Program& program) {
  check_shapes(exported, inputs, *program.graph);
  if (!exported.contains("guards_code")) return;
  for (const std::string& guard : exported.at("guards_code").get<std::vector<std::string>>()) {
    if (check_guard(guard, inputs, *program.graph)) continue;
    program.provenance.caveats.push_back(
        {"the inputs meet a guard that memcast cannot read: " + guard, Caveat::When::kAtOtherShapes});
  }
}

}  // namespace memcast::exported
