// Decides which input goes to which argument. input_values.h makes the values.
#include "ir/inputs/input_binding.h"

#include <deque>
#include <numeric>
#include <set>

#include "ir/graph/dtypes.h"
#include "ir/graph/nodes.h"
#include "ir/inputs/dtype_inference.h"
#include "ir/inputs/input_tree.h"
#include "ir/inputs/input_values.h"
#include "support/text.h"

namespace memcast {
namespace {

using c10::TypeKind;

/// The fewest shapes without names that make a value of this type. Nothing if no number of them does.
std::optional<std::size_t> shapes_needed(const c10::Type& type) {
  const TypeKind kind = type.kind();
  if (kind == TypeKind::TensorType) return 1;
  if (kind != TypeKind::TupleType && kind != TypeKind::ListType && kind != TypeKind::OptionalType) return std::nullopt;
  std::size_t count = 0;
  for (const c10::TypePtr& part : type.containedTypes()) {
    const auto needed = shapes_needed(*part);
    if (!needed) return std::nullopt;
    count += *needed;
  }
  return count > 0 ? std::optional(count) : std::nullopt;
}

bool may_be_left_out(const c10::Argument& argument) {
  return argument.default_value() || argument.type()->kind() == TypeKind::OptionalType;
}

/// Gives shapes without names to the arguments that have none yet, in order.
class ShapeDealer {
 public:
  ShapeDealer(const Program& program, const InputTree& tree) : shapes_(tree.shapes.begin(), tree.shapes.end()) {
    for (const c10::Argument& argument : arguments_of(program)) {
      const auto needed = shapes_needed(*argument.type());
      if (!needed || tree.named.contains(argument.name())) continue;
      takers_.push_back(&argument);
      if (!may_be_left_out(argument)) promised_ += *needed;
    }
    if (shapes_.size() < promised_) refuse(program, tree);
  }

  void deal(const Program& program, InputTree& tree) {
    for (const c10::Argument* argument : takers_) {
      if (!may_be_left_out(*argument) || promise(*argument->type())) {
        tree.named[argument->name()] = take(*argument->type());
      }
    }
    if (!shapes_.empty()) refuse(program, tree);
  }

 private:
  /// Sets aside the shapes for one more value, if later arguments leave enough.
  bool promise(const c10::Type& type) {
    const std::size_t needed = shapes_needed(type).value_or(0);
    if (shapes_.size() < promised_ + needed) return false;
    promised_ += needed;
    return true;
  }

  Json take(const c10::Type& type) {
    if (type.kind() == TypeKind::TensorType) {
      Json shape = shapes_.front();
      shapes_.pop_front();
      --promised_;
      return shape;
    }
    if (type.kind() == TypeKind::OptionalType) return take(*type.containedType(0));
    Json items = Json::array();
    for (const c10::TypePtr& part : type.containedTypes()) items.push_back(take(*part));
    while (type.kind() == TypeKind::ListType && promise(type)) items.push_back(take(*type.containedType(0)));
    return items;
  }

  [[noreturn]] void refuse(const Program& program, const InputTree& tree) const {
    std::vector<std::string> names;
    std::size_t count = 0;
    for (const c10::Argument* argument : takers_) {
      names.push_back(argument->name());
      count += shapes_needed(*argument->type()).value_or(0);
    }
    throw BadInput(
        fmt::format("{} takes {}{}{}, and got {}", program.name, count_of(count, "tensor"),
                    names.empty() ? "" : fmt::format(" ({})", fmt::join(names, ", ")),
                    count == 0 || takers_.size() < arguments_of(program).size() ? " by position" : "",
                    count_of(tree.shapes.size(), "shape")),
        fmt::format("Give one --input-shape for each, in order. `memcast inspect {}` prints a command to start from.",
                    shell_word(program.name)));
  }

  std::deque<std::string> shapes_;
  std::vector<const c10::Argument*> takers_;
  std::size_t promised_ = 0;
};

c10::ScalarType dtype_for(const at::Tensor& example, std::optional<c10::ScalarType> weights_cast_to) {
  return example.is_floating_point() ? weights_cast_to.value_or(example.scalar_type()) : example.scalar_type();
}

c10::ArrayRef<c10::IValue> items_of(const c10::IValue& value) {
  if (value.isList()) return value.toListRef();
  return value.isTuple() ? value.toTupleRef().elements().asArrayRef() : c10::ArrayRef<c10::IValue>();
}

/// None if the container has no such item.
c10::IValue item_of(const c10::IValue& container, const c10::IValue& key) {
  if (container.isGenericDict()) {
    return container.toGenericDict().contains(key) ? container.toGenericDict().at(key) : c10::IValue();
  }
  const auto items = items_of(container);
  return key.isInt() && key.toInt() >= 0 && key.toInt() < std::ssize(items)
             ? items[static_cast<std::size_t>(key.toInt())]
             : c10::IValue();
}

/// An example input, written as a user would give it.
Json describe_example(const c10::IValue& value, std::optional<c10::ScalarType> weights_cast_to) {
  if (value.isTensor()) {
    return format_tensor(value.toTensor().sizes(), name_of(dtype_for(value.toTensor(), weights_cast_to)));
  }
  if (value.isGenericDict()) {
    Json items = Json::object();
    for (const auto& item : value.toGenericDict()) {
      items[c10::str(item.key())] = describe_example(item.value(), weights_cast_to);
    }
    return items;
  }
  if (!value.isTuple() && !value.isList()) return c10::str(value);
  Json items = Json::array();
  for (const c10::IValue& item : items_of(value)) {
    items.push_back(describe_example(item, weights_cast_to));
  }
  return items;
}

/// A Meta example describes the input that the graph was made for. A trace's is only one that happened to be used.
void follow_examples(std::vector<TensorArgument>& tensors, const Program& program) {
  auto next = tensors.begin();
  const auto follow = [&](const at::Tensor& example) {
    if (next == tensors.end()) return;
    TensorArgument& tensor = *next++;
    if (!example.is_meta() || example.dim() != std::ssize(tensor.shape)) return;
    tensor.requires_grad = example.requires_grad() && c10::isFloatingType(tensor.dtype);
    if (example.is_contiguous() || !example.is_non_overlapping_and_dense()) return;
    tensor.layout.resize(tensor.shape.size());
    std::iota(tensor.layout.begin(), tensor.layout.end(), 0);
    std::ranges::stable_sort(tensor.layout, std::greater(),
                             [&](std::int64_t dimension) { return example.stride(dimension); });
  };
  for (const c10::IValue& example : program.example_inputs) for_each_tensor(example, follow);
}

}  // namespace

std::span<const c10::Argument> arguments_of(const Program& program) {
  return std::span(program.schema.arguments()).subspan(1);
}

std::vector<std::string> keys_of_argument(const Program& program, std::size_t argument) {
  if (argument < program.example_inputs.size() && program.example_inputs[argument].isGenericDict()) {
    std::vector<std::string> keys;
    for (const auto& item : program.example_inputs[argument].toGenericDict()) keys.push_back(c10::str(item.key()));
    return keys;
  }
  c10::TypePtr type = arguments_of(program)[argument].type();
  if (type->kind() == TypeKind::OptionalType) type = type->containedType(0);
  if (type->kind() != TypeKind::DictType) return {};
  return keys_read_from(*program.graph->inputs()[argument + 1]);
}

c10::ScalarType dtype_of_weights(const Program& program) {
  std::set<c10::ScalarType> dtypes;
  const auto note = [&](const at::Tensor& weight) {
    if (weight.is_floating_point()) dtypes.insert(weight.scalar_type());
  };
  for (const at::Tensor& parameter : program.root.parameters()) note(parameter);
  if (program.provenance.is_frozen) {
    for_each_constant(*program.graph, [&](const at::Tensor& constant) {
      if (constant.dim() > 0) note(constant);
    });
  }
  return dtypes.size() == 1 ? *dtypes.begin() : c10::kFloat;
}

c10::ScalarType infer_dtype(const Program& program, std::size_t argument, std::span<const c10::IValue> keys,
                            std::optional<c10::ScalarType> weights_cast_to) {
  c10::IValue example = argument < program.example_inputs.size() ? program.example_inputs[argument] : c10::IValue();
  for (const c10::IValue& key : keys) example = item_of(example, key);
  if (example.isTensor()) return dtype_for(example.toTensor(), weights_cast_to);
  if (const auto demanded = dtype_demanded_of(*program.graph->inputs()[argument + 1], keys)) return *demanded;
  return weights_cast_to ? *weights_cast_to : dtype_of_weights(program);
}

BoundInputs bind_inputs(const Program& program, const InputRequest& request,
                        std::optional<c10::ScalarType> weights_cast_to) {
  const std::span arguments = arguments_of(program);
  std::vector<std::string> names;
  for (const c10::Argument& argument : arguments) names.push_back(argument.name());
  InputTree tree = gather_inputs(request, names);
  for (const auto& given : tree.named.items()) {
    if (std::ranges::find(names, given.key()) != names.end()) continue;
    throw BadInput(fmt::format("{} has no argument {}", program.name, given.key()),
                   fmt::format("{}It takes {}.", suggest(given.key(), names),
                               names.empty() ? "none" : fmt::to_string(fmt::join(names, ", "))));
  }

  BoundInputs bound{.are_examples = tree.named.empty() && tree.shapes.empty() && !names.empty() &&
                                    program.example_inputs.size() == names.size()};
  for (std::size_t index = 0; bound.are_examples && index < names.size(); ++index) {
    tree.named[names[index]] = describe_example(program.example_inputs[index], weights_cast_to);
  }
  ShapeDealer(program, tree).deal(program, tree);

  for (std::size_t index = 0; index < arguments.size(); ++index) {
    const c10::Argument& argument = arguments[index];
    if (tree.named.contains(argument.name())) {
      const auto infer = [&](std::span<const c10::IValue> keys) {
        return infer_dtype(program, index, keys, weights_cast_to);
      };
      add_value(bound, argument, tree.named.at(argument.name()), request.dimensions, infer);
    } else if (may_be_left_out(argument)) {
      bound.values.push_back(argument.default_value().value_or(c10::IValue()));
      bound.others.push_back({argument.name(), python_text(bound.values.back()), true});
    } else {
      throw BadInput(fmt::format("{} takes `{}: {}`, and none was given", program.name, argument.name(),
                                 argument.type()->annotation_str()),
                     argument.type()->kind() == TypeKind::DictType
                         ? fmt::format("Give each item by name: --input-shape {}.KEY=8x128", argument.name())
                         : fmt::format("Give it by name: --input {}=VALUE", argument.name()));
    }
  }
  follow_examples(bound.tensors, program);
  return bound;
}

}  // namespace memcast
