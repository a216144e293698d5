#include "ir/exported/calls.h"

#include <fmt/format.h>
#include <torch/csrc/jit/runtime/operator.h>

#include <limits>

#include "ir/exported/helper_operators.h"
#include "support/text.h"

namespace memcast::exported {
namespace {

using c10::IValue;
using c10::TypeKind;
using torch::jit::Graph;
using torch::jit::Value;

double float_from(const Document& value) {
  if (!value.is_string()) return value.get<double>();
  if (value == "NaN") return std::numeric_limits<double>::quiet_NaN();
  return (value == "Infinity" ? 1 : -1) * std::numeric_limits<double>::infinity();
}

IValue constant_from(const std::string& tag, const Document& value) {
  if (tag == "as_none") return {};
  if (tag == "as_int") return value.is_number_float() ? IValue(float_from(value)) : IValue(value.get<std::int64_t>());
  if (tag == "as_float") return float_from(value);
  if (tag == "as_bool") return value.get<bool>();
  if (tag == "as_string") return value.get<std::string>();
  if (tag == "as_complex") return c10::complex<double>(float_from(value.at("real")), float_from(value.at("imag")));
  if (tag == "as_scalar_type") return dtype_from(value);
  if (tag == "as_layout") return layout_from(value);
  if (tag == "as_memory_format") return memory_format_from(value);
  if (tag == "as_device") return c10::Device(value.at("type").get<std::string>());
  refuse_unsupported("an argument of the kind " + tag);
}

Value* named(const Scope& scope, const Document& name) {
  const auto found = scope.find(name.get<std::string>());
  TORCH_CHECK(found != scope.end(), "its graph uses ", name.dump(), " before making it");
  return found->second;
}

/// Python converts these as it calls.
Value* converted(Graph& graph, Value* value, const c10::Type& wanted) {
  const TypeKind kind = value->type()->kind();
  if (kind == wanted.kind() || kind == TypeKind::NoneType) return value;
  if (wanted.kind() == TypeKind::TensorType) return insert_helper(graph, "wrap_number", {as_scalar(value)})->output();
  if (wanted.kind() == TypeKind::NumberType) return as_scalar(value);
  if (wanted.kind() == TypeKind::FloatType) return graph.insert(c10::aten::Float, {value});
  if (wanted.kind() == TypeKind::IntType) return graph.insert(c10::aten::Int, {value});
  return wanted.kind() == TypeKind::BoolType ? graph.insert(c10::aten::Bool, {value}) : value;
}

Value* insert_tagged(Graph& graph, const Scope& scope, const std::string& tag, const Document& value,
                     c10::TypePtr wanted, int depth) {
  TORCH_CHECK(depth < 4, "an argument is nested too deep");
  if (wanted && wanted->kind() == TypeKind::OptionalType) wanted = wanted->containedType(0);
  if (tag.ends_with('s')) {  // `as_ints` is a list of `as_int`.
    c10::TypePtr element = wanted && wanted->kind() == TypeKind::ListType ? wanted->containedType(0) : nullptr;
    std::vector<Value*> items;
    for (const Document& item : value.get_ref<const Document::array_t&>()) {
      items.push_back(insert_tagged(graph, scope, tag.substr(0, tag.size() - 1), item, element, depth + 1));
    }
    if (!element) element = items.empty() ? c10::IntType::get() : items.front()->type();
    return graph.insertNode(graph.createList(element, items))->output();
  }
  if (tag.starts_with("as_sym_") || tag == "as_optional_tensor") {
    return insert_tagged(graph, scope, untag(value).tag, untag(value).value, wanted, depth + 1);
  }
  Value* made = nullptr;
  if (tag == "as_tensor" || tag == "as_name") {
    made = named(scope, tag == "as_tensor" ? value.at("name") : value);
  } else {
    made = graph.insertConstant(constant_from(tag, value));
  }
  return wanted ? converted(graph, made, *wanted) : made;
}

/// Python's arithmetic on sizes, by its name in the archive.
std::optional<c10::Symbol> size_operator(const std::string& target) {
  static const std::map<std::string, const char*> kRenamed{
      {"_operator.and_", "aten::__and__"},
      {"_operator.or_", "aten::__or__"},
      {"_operator.lshift", "aten::__lshift__"},
      {"_operator.rshift", "aten::__rshift__"},
      {"_operator.mod", "aten::remainder"},
      {"_operator.truediv", "aten::div"},
      {"math.trunc", "aten::Int"},
      {"torch.sym_int", "aten::Int"},
      {"torch.sym_float", "aten::Float"},
      {"torch.sym_not", "aten::__not__"},
      {"torch.sym_max", "prim::max"},
      {"torch.sym_min", "prim::min"},
      {"torch._sym_sqrt", "aten::sqrt"},
      {"torch.sym_sqrt", "aten::sqrt"},
      {"torch.ops.aten.sym_size.int", "aten::size"},
      {"torch.ops.aten.sym_stride.int", "aten::stride"},
      {"torch.ops.aten.sym_numel.default", "aten::numel"},
      {"torch.ops.aten.sym_storage_offset.default", "aten::storage_offset"}};
  if (const auto found = kRenamed.find(target); found != kRenamed.end()) {
    return c10::Symbol::fromQualString(found->second);
  }
  for (const char* name : {"add", "sub", "mul", "floordiv", "pow", "neg", "eq", "ne", "lt", "le", "gt", "ge"}) {
    if (target == fmt::format("_operator.{}", name)) return c10::Symbol::aten(name);
  }
  return std::nullopt;
}

/// `torch.sym_ite`.
Value* insert_choice(Graph& graph, Value* condition, Value* if_true, Value* if_false) {
  TORCH_CHECK(condition->type()->kind() == TypeKind::BoolType && *if_true->type() == *if_false->type(),
              "the operands of sym_ite have the wrong types");
  torch::jit::Node* branch = graph.insertNode(graph.create(c10::prim::If, {condition}, 1));
  for (Value* side : {if_true, if_false}) branch->addBlock()->registerOutput(side);
  return branch->output()->setType(if_true->type());
}

/// The target is `torch.ops.NAMESPACE.NAME.OVERLOAD`.
const c10::FunctionSchema& schema_of(const std::string& target) {
  const std::vector<std::string_view> parts = split(target, '.');
  if (parts.size() == 5 && target.starts_with("torch.ops.")) {
    const c10::OperatorName name(fmt::format("{}::{}", parts[2], parts[3]),
                                 std::string(parts[4] == "default" ? "" : parts[4]));
    if (const auto found = torch::jit::findOperatorFor(name)) return found->schema();
  }
  refuse_unsupported("the operator " + target);
}

Value* insert_input(Graph& graph, const Scope& scope, const Document& node, const c10::Argument& argument) {
  const auto& inputs = list_at(node, "inputs");
  const auto given = std::ranges::find(inputs, argument.name(),
                                       [](const Document& input) { return input.at("name").get<std::string>(); });
  if (given == inputs.end()) {
    const auto& fallback = argument.default_value();
    TORCH_CHECK(fallback, "a call of ", node.at("target").dump(), " lacks ", argument.name());
    Value* value = graph.insertConstant(fallback.value_or(IValue()));
    return argument.type()->kind() == TypeKind::ListType ? value->setType(argument.type())
                                                         : converted(graph, value, *argument.type());
  }
  Value* value = insert_argument(graph, scope, given->at("arg"), argument.type());
  if (!argument.N() || value->type()->kind() != TypeKind::IntType) return value;
  // One number stands for each of an `int[2]`.
  return graph
      .insertNode(
          graph.createList(value->type(), std::vector(static_cast<std::size_t>(argument.N().value_or(1)), value)))
      ->output();
}

}  // namespace

Value* insert_argument(Graph& graph, const Scope& scope, const Document& argument, const c10::TypePtr& wanted) {
  return insert_tagged(graph, scope, untag(argument).tag, untag(argument).value, wanted, 0);
}

std::vector<Value*> insert_call(Graph& graph, const Scope& scope, const Document& node) {
  const std::string target = node.at("target");
  // These hold the devices and dtypes of the export, which the GPU, --dtype and --autocast change.
  if (target == "torch.ops.aten._assert_tensor_metadata.default") return {};
  const auto operand = [&](const Document& input) { return insert_argument(graph, scope, input.at("arg")); };
  if (target == "_operator.pos") return {operand(list_at(node, "inputs").at(0))};
  if (target == "torch.sym_ite") {
    const std::vector<Value*> operands = c10::fmap(list_at(node, "inputs"), operand);
    return {insert_choice(graph, operands.at(0), operands.at(1), operands.at(2))};
  }
  if (const auto arithmetic = size_operator(target)) {
    return {graph.insert(*arithmetic, c10::fmap<torch::jit::NamedValue>(c10::fmap(list_at(node, "inputs"), operand)))};
  }

  const c10::FunctionSchema& schema = schema_of(target);
  std::vector<Value*> inputs;
  for (const c10::Argument& argument : schema.arguments()) inputs.push_back(insert_input(graph, scope, node, argument));
  const c10::Symbol name = target == kExportedView ? c10::aten::reshape : c10::Symbol::fromQualString(schema.name());
  torch::jit::Node* call = graph.insertNode(graph.create(name, inputs, 0));
  for (const c10::Argument& result : schema.returns()) call->addOutput()->setType(result.type());
  // TorchScript picks the overload by the types of the inputs.
  const c10::FunctionSchema* picked = call->maybeSchema();
  if (picked == nullptr || picked->returns().size() != schema.returns().size()) {
    refuse_unsupported(fmt::format("{} with such arguments", target));
  }
  return call->outputs().vec();
}

void name_values(Graph& graph, Scope& scope, const Document::array_t& names, c10::ArrayRef<Value*> values) {
  for (std::size_t index = 0; index < std::min(names.size(), values.size()); ++index) {
    const auto [tag, name] = untag(names[index]);
    Value* value = values[index];
    if (tag == "as_tensor") {
      scope[name.at("name")] = value->type()->kind() == TypeKind::OptionalType
                                   ? graph.insertUncheckedCast(value, c10::TensorType::get())
                                   : value;
    } else if (tag == "as_tensors") {
      const auto& items = name.get_ref<const Document::array_t&>();
      const auto unpacked = graph.insertNode(graph.createListUnpack(value, items.size()))->outputs();
      for (std::size_t item = 0; item < items.size(); ++item) scope[items[item].at("name")] = unpacked[item];
    } else if (tag.starts_with("as_sym_") && name.contains("as_name")) {
      const std::map<std::string, c10::TypePtr> types{{"as_sym_int", c10::IntType::get()},
                                                      {"as_sym_float", c10::FloatType::get()},
                                                      {"as_sym_bool", c10::BoolType::get()}};
      scope[name.at("as_name")] = converted(graph, value, *types.at(tag));
    }
  }
}

}  // namespace memcast::exported
