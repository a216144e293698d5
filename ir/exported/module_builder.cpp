#include "ir/exported/module_builder.h"

#include <set>

#include "ir/exported/module_stack.h"
#include "support/text.h"

namespace memcast::exported {
namespace {

constexpr std::size_t kDeepestPath = 200;

struct Weight {
  std::string kind;
  std::string name;  ///< In the graph.
  std::string path;
  at::Tensor tensor;
};

/// `blocks.0` and `weight` for `blocks.0.weight`.
std::pair<std::string, std::string> split_last(const std::string& path) {
  const std::size_t dot = path.rfind('.');
  return {dot == std::string::npos ? "" : path.substr(0, dot), path.substr(dot + 1)};
}

std::vector<Weight> load_weights(const Document& graph_module, Weights& weights) {
  std::vector<Weight> loaded;
  for (const Document& spec : list_at(graph_module.at("signature"), "input_specs")) {
    const auto [kind, input] = untag(spec);
    if (kind == "user_input" || kind == "constant_input") continue;
    if (kind != "parameter" && kind != "buffer" && kind != "tensor_constant") {
      refuse_unsupported("an input of the kind " + kind);
    }
    Weight& weight = loaded.emplace_back(Weight{kind, input.at("arg").at("name"), input.at(kind + "_name")});
    weight.tensor = weights.load(weight.path, graph_module.at("graph").at("tensor_values").at(weight.name));
  }
  return loaded;
}

/// The graph reads tied parameters by one of their names alone. So a parameter that nothing reads is tied to the one
/// of its shape that its module reads in its place. Returns whether any is left that nothing reads.
bool tie_by_use(std::vector<Weight>& weights, const Document& graph) {
  std::set<std::string> used;
  std::multimap<std::string, std::string> used_by_module;
  for_each_exported_node(graph, [&](const Document& node) {
    const auto stack = module_stack_of(node);
    const auto note = [&](const Document& tensor) {
      used.insert(tensor.at("name").get<std::string>());
      if (stack) used_by_module.emplace(stack->back().path, tensor.at("name").get<std::string>());
    };
    for (const Document& input : list_at(node, "inputs")) {
      const auto [tag, value] = untag(input.at("arg"));
      if (tag == "as_tensor") note(value);
      if (tag == "as_tensors") std::ranges::for_each(value, note);
    }
  });
  std::map<std::string, const Weight*> parameters;
  for (const Weight& weight : weights) {
    if (weight.kind == "parameter") parameters[weight.name] = &weight;
  }

  bool has_unused = false;
  for (Weight& weight : weights) {
    if (weight.kind != "parameter" || used.contains(weight.name)) continue;
    const std::string owner = split_last(weight.path).first;
    const auto [first, end] = used_by_module.equal_range(owner);
    const auto twin = std::find_if(first, end, [&](const auto& use) {
      const auto other = parameters.find(use.second);
      return other != parameters.end() && !owner.empty() && !other->second->path.starts_with(owner + '.') &&
             other->second->tensor.sizes() == weight.tensor.sizes();
    });
    if (twin != end) weight.tensor = parameters.at(twin->second)->tensor;
    has_unused = has_unused || twin == end;
  }
  return has_unused;
}

class TreeBuilder {
 public:
  explicit TreeBuilder(const Document& graph_module) {
    std::vector<std::string> paths{""};
    for (const Document& entry : list_at(graph_module, "module_call_graph")) paths.push_back(entry.at("fqn"));
    for_each_exported_node(graph_module.at("graph"), [&](const Document& node) {
      for (const ModuleFrame& frame : module_stack_of(node).value_or(std::vector<ModuleFrame>())) {
        if (types_.emplace(frame.path, frame.type).second) paths.push_back(frame.path);
      }
    });
    for (const std::string& path : paths) at(path);  // The call graph has them in the model's own order.
  }

  torch::jit::Module& at(const std::string& path) {
    if (const auto known = modules_.find(path); known != modules_.end()) return known->second;
    TORCH_CHECK(split(path, '.').size() < kDeepestPath && !path.starts_with('.'), "a module's path cannot be read");
    std::vector<std::string> type{"__torch__"};
    for (const std::string_view part : split(types_[path], '.')) {
      type.emplace_back(part.empty() ? "Module" : part);  // A container that is never called has none.
    }
    torch::jit::Module module(c10::QualifiedName(type), unit_, true);
    if (!path.empty()) at(split_last(path).first).register_module(split_last(path).second, module);
    return modules_.emplace(path, module).first->second;
  }

 private:
  std::shared_ptr<torch::jit::CompilationUnit> unit_ = std::make_shared<torch::jit::CompilationUnit>();
  std::map<std::string, std::string> types_;
  std::map<std::string, torch::jit::Module> modules_;
};

}  // namespace

ModuleTree build_modules(const Document& graph_module, Weights& weights) {
  std::vector<Weight> loaded = load_weights(graph_module, weights);
  TreeBuilder builder(graph_module);
  ModuleTree tree{.root = builder.at(""),
                  .may_count_ties_twice = weights.lacks_values() && tie_by_use(loaded, graph_module.at("graph"))};
  for (const Weight& weight : loaded) {
    const auto [owner, name] = split_last(weight.path);
    builder.at(owner).register_attribute(name, c10::TensorType::get(), weight.tensor, weight.kind == "parameter",
                                         weight.kind == "buffer");
    tree.paths[weight.name] = weight.path;
  }
  return tree;
}

}  // namespace memcast::exported
