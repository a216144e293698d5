// An exported graph takes the leaves of its inputs. Here they are nested again: a dict becomes a named tuple, since
// its keys are fixed and its values may differ in type.
#include "ir/exported/signature.h"

#include <ATen/ops/empty_strided.h>
#include <fmt/format.h>

#include "ir/exported/helper_operators.h"
#include "ir/exported/input_checks.h"
#include "ir/inputs/input_values.h"

namespace memcast::exported {
namespace {

using c10::IValue;
using torch::jit::Value;

constexpr int kDeepestInput = 32;

/// A leaf, or a container of the leaves that are not constant. Those that are have been baked into the graph.
struct Input {
  std::string name;
  IValue example;
  c10::TypePtr type;
  std::string graph_name;  ///< Of a leaf that is not constant.
  std::vector<std::string> guard_names;
  std::vector<Input> items;

  [[nodiscard]] bool is_constant() const { return graph_name.empty() && items.empty(); }
};

IValue example_from(const Document& choice) {
  const auto [tag, value] = untag(choice);
  if (tag == "as_int") return value.get<std::int64_t>();
  if (tag == "as_bool") return value.get<bool>();
  if (tag == "as_string") return value.get<std::string>();
  return tag == "as_float" && value.is_number() ? IValue(value.get<double>()) : IValue();
}

class InputReader {
 public:
  explicit InputReader(const Document& graph_module) : module_(graph_module) {
    for (const Document& spec : list_at(module_.at("signature"), "input_specs")) {
      if (spec.contains("user_input") || spec.contains("constant_input")) leaves_.push_back(&spec);
    }
  }

  /// The tree is `[version, (args, kwargs)]`.
  std::vector<Input> read_arguments() {
    const Document& signature = list_at(module_, "module_call_graph").at(0).at("signature");
    const Document tree = Document::parse(signature.at("in_spec").get<std::string>());
    const Document names = signature.value("forward_arg_names", Document());
    std::vector<Input> arguments;
    for (const Document& group : list_at(tree.at(1), "children_spec")) {
      const std::vector<std::string> keys = keys_of(group);
      for (std::size_t index = 0; index < keys.size(); ++index) {
        const bool is_positional = group.at("type") != "builtins.dict";
        const std::string name =
            is_positional && index < names.size() ? names.at(index).get<std::string>() : keys[index];
        arguments.push_back(read(group.at("children_spec").at(index), name,
                                 {fmt::format("L['{}']", name), fmt::format("L['args'][{}]", index)}, 0));
      }
    }
    TORCH_CHECK(next_leaf_ == leaves_.size(), "its inputs do not match their tree");
    return arguments;
  }

 private:
  [[nodiscard]] std::vector<std::string> keys_of(const Document& container) const {
    Document keys;
    const std::string type = container.at("type");
    if (type == "collections.namedtuple") {
      keys = module_.at("treespec_namedtuple_fields").at(container.at("context").get<std::string>()).at("field_names");
    } else if (container.at("context").is_string()) {
      keys = Document::parse(container.at("context").get<std::string>(), nullptr, false);
    }
    const std::size_t count = list_at(container, "children_spec").size();
    const bool has_keys = keys.is_array() && keys.size() == count && std::ranges::all_of(keys, &Document::is_primitive);
    std::vector<std::string> names(count);
    for (std::size_t index = 0; index < count; ++index) {
      const Document key = has_keys ? keys[index] : Document(index);
      names[index] = key.is_string() ? key.get<std::string>() : key.dump();
    }
    return names;
  }

  Input read_leaf(Input leaf) {
    leaf.guard_names.push_back(fmt::format("L['flat_args'][{}]", next_leaf_));
    const auto [kind, spec] = untag(*leaves_.at(next_leaf_++));
    const auto [tag, value] = untag(spec.at(kind == "user_input" ? "arg" : "value"));
    const Document& graph = module_.at("graph");
    if (tag == "as_tensor") {
      leaf.graph_name = value.at("name");
      const Document& meta = graph.at("tensor_values").at(leaf.graph_name);
      leaf.example = at::empty_strided(example_sizes(list_at(meta, "sizes")), example_sizes(list_at(meta, "strides")),
                                       at::device(at::kMeta).dtype(dtype_from(meta.at("dtype"))))
                         .set_requires_grad(meta.at("requires_grad").get<bool>());
    } else if (tag == "as_sym_int" && value.contains("as_name")) {
      leaf.graph_name = value.at("as_name");
      leaf.example = example_size(graph.at("sym_int_values").at(leaf.graph_name));
    } else {
      leaf.example = example_from(spec.at(kind == "user_input" ? "arg" : "value"));
    }
    leaf.type = leaf.example.isTensor() ? c10::TensorType::get() : leaf.example.type();
    return leaf;
  }

  Input read(const Document& node, const std::string& name, const std::vector<std::string>& guard_names, int depth) {
    TORCH_CHECK(depth < kDeepestInput, "its inputs are nested too deep");
    Input input{.name = name, .type = c10::NoneType::get(), .guard_names = guard_names};
    if (node.at("type").is_null()) return read_leaf(std::move(input));
    const std::vector<std::string> keys = keys_of(node);
    for (std::size_t index = 0; index < keys.size(); ++index) {
      const std::string& outer = guard_names.front();
      Input item = read(
          node.at("children_spec").at(index), keys[index],
          {fmt::format(fmt::runtime(keys[index] == std::to_string(index) ? "{}[{}]" : "{}['{}']"), outer, keys[index]),
           fmt::format("{}.{}", outer, keys[index]), fmt::format("{}[{}]", outer, index)},
          depth + 1);
      if (!item.is_constant()) input.items.push_back(std::move(item));
    }
    if (input.items.empty()) return input;
    std::vector<std::string> names;
    std::vector<c10::TypePtr> types;
    std::vector<IValue> examples;
    for (const Input& item : input.items) {
      names.push_back(item.name);
      types.push_back(item.type);
      examples.push_back(item.example);
    }
    input.type = c10::TupleType::createNamed(
        c10::QualifiedName(fmt::format("NamedTuple[{}]", describe_fields(input.items))), names, types);
    input.example = c10::ivalue::Tuple::create(std::move(examples));
    return input;
  }

  /// For the type's name, in which a dot has a meaning of its own.
  static std::string describe_fields(const std::vector<Input>& items) {
    std::string text;
    for (const Input& item : items) {
      text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", item.name, item.type->annotation_str());
    }
    std::ranges::replace(text, '.', '_');
    return text;
  }

  const Document& module_;
  std::vector<const Document*> leaves_;
  std::size_t next_leaf_ = 0;
};

void unpack(const Input& input, const std::string& label, Value* value, Scope& scope,
            std::vector<CheckedInput>& leaves) {
  torch::jit::Graph& graph = *value->owningGraph();
  if (input.items.empty()) {
    leaves.push_back({label, input.graph_name, input.guard_names, value});
    if (!input.is_constant()) scope[input.graph_name] = value;
    if (!input.is_constant() || input.example.isNone()) return;
    insert_requirement(graph, graph.insert(c10::aten::eq, {value, input.example}),
                       fmt::format("{} was exported as fixed at {}", label, python_text(input.example)));
    return;
  }
  const auto items = graph.insertNode(graph.createTupleUnpack(value))->outputs();
  for (std::size_t index = 0; index < items.size(); ++index) {
    unpack(input.items[index], fmt::format("{}.{}", label, input.items[index].name), items[index], scope, leaves);
  }
}

}  // namespace

void add_signature(const Document& exported, Program& program, Scope& scope) {
  std::vector<c10::Argument> arguments{c10::Argument("self", program.root.type())};
  std::vector<CheckedInput> leaves;
  for (const Input& input : InputReader(exported.at("graph_module")).read_arguments()) {
    // Only an argument that must be named may lack a default after one that has it.
    arguments.emplace_back(input.name, input.type, std::nullopt,
                           input.is_constant() ? std::optional(input.example) : std::nullopt, true);
    program.example_inputs.push_back(input.example);
    unpack(input, input.name, program.graph->addInput()->setType(input.type), scope, leaves);
  }
  program.schema = c10::FunctionSchema("forward", "", std::move(arguments), {});
  add_input_checks(exported, leaves, program);
}

}  // namespace memcast::exported
