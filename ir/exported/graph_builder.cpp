// Python frees each value of an exported graph after its last use, and so does TorchScript's interpreter.
#include "ir/exported/graph_builder.h"

#include <torch/csrc/jit/ir/constants.h>

#include "ir/exported/calls.h"
#include "ir/exported/helper_operators.h"
#include "ir/exported/module_stack.h"
#include "ir/graph/source_line.h"
#include "ir/passes/module_markers.h"
#include "ir/passes/python_names.h"

namespace memcast::exported {
namespace {

using torch::jit::Node;
using torch::jit::Value;
using Values = std::vector<Value*>;

constexpr std::string_view kHigherOrder = "torch.ops.higher_order.";

bool casts_to_float(const Document& node) {
  return node.at("target") == "torch.ops.aten.to.dtype" &&
         dtype_from(list_at(node, "inputs").at(1).at("arg").at("as_scalar_type")) == c10::kFloat;
}

class GraphBuilder {
 public:
  GraphBuilder(const ModuleTree& modules, const LoadOptions& options, Program& program)
      : modules_(modules), options_(options), program_(program), graph_(*program.graph) {
    attributes_[""] = graph_.addInput("self")->setType(modules.root.type());
  }

  void build(const Document& exported) {
    const Document& module = exported.at("graph_module");
    had_gpu_ = std::ranges::any_of(module.at("graph").at("tensor_values"),
                                   [](const Document& tensor) { return tensor.at("device").at("type") == "cuda"; });
    Scope scope;
    add_signature(exported, program_, scope);
    for (const auto& [name, path] : modules_.paths) scope[name] = attribute(path);
    // A branch must not be the first to fetch a module.
    for_each_exported_node(module.at("graph"), [&](const Document& node) {
      for (const ModuleFrame& frame : module_stack_of(node).value_or(std::vector<ModuleFrame>())) attribute(frame.path);
    });
    const Values outputs = add_nodes(module.at("graph"), scope);
    move_to({});
    return_outputs(list_at(module.at("signature"), "output_specs"), outputs, scope);
  }

 private:
  Value* attribute(const std::string& path) {
    if (const auto known = attributes_.find(path); known != attributes_.end()) return known->second;
    const std::size_t dot = path.rfind('.');
    return attributes_[path] = graph_.insertGetAttr(attribute(dot == std::string::npos ? "" : path.substr(0, dot)),
                                                    path.substr(dot + 1));
  }

  /// Leaves and enters module calls, until these are the open ones. The step opens the root's.
  void move_to(std::vector<ModuleFrame> calls) {
    if (!options_.mark_modules) return;
    std::erase_if(calls, [](const ModuleFrame& call) { return call.path.empty(); });
    const auto [left, entered] = std::ranges::mismatch(open_calls_, calls);
    for (auto call = left; call != open_calls_.end(); ++call) insert_leave_marker(graph_);
    for (auto call = entered; call != calls.end(); ++call) insert_enter_marker(graph_, attribute(call->path));
    open_calls_ = std::move(calls);
  }

  Values add_nodes(const Document& graph, Scope& scope) {
    for (const Document& node : list_at(graph, "nodes")) {
      const std::string target = node.at("target");
      const bool is_wrapper = target.starts_with(kHigherOrder) && target.find("wrap_with") != std::string::npos;
      if (const auto stack = module_stack_of(node); stack && !is_wrapper) move_to(*stack);
      const Values results = target.starts_with(kHigherOrder)
                                 ? add_higher_order(target.substr(kHigherOrder.size()), node, scope)
                                 : insert_call(graph_, scope, node);
      if (!results.empty() && !is_wrapper) set_traceback(*results.front()->node(), traceback_of(node));
      if (target == kExportedView) expect_view(*results.front()->node());
      const auto& names = list_at(node, "outputs");
      name_values(graph_, scope, target.starts_with(kHigherOrder) ? flattened(names) : names, results);
      previous_node_ = &node;
    }
    Values outputs;
    for (const Document& output : list_at(graph, "outputs")) outputs.push_back(insert_argument(graph_, scope, output));
    return outputs;
  }

  /// A subgraph takes and gives single values, where its caller may list some together.
  static Document::array_t flattened(const Document::array_t& arguments) {
    Document::array_t flat;
    for (const Document& argument : arguments) {
      const auto [tag, value] = untag(argument);
      if (tag.ends_with('s')) {
        for (const Document& item : value) flat.push_back({{tag.substr(0, tag.size() - 1), item}});
      } else {
        flat.push_back(argument);
      }
    }
    return flat;
  }

  Values add_subgraph(const Document& argument, std::span<Value* const> operands) {
    const Document& graph = argument.at("as_graph").at("graph");
    TORCH_CHECK(list_at(graph, "inputs").size() == operands.size(), "a subgraph has the wrong number of inputs");
    Scope scope;
    name_values(graph_, scope, list_at(graph, "inputs"), {operands.data(), operands.size()});
    return add_nodes(graph, scope);
  }

  /// Each takes its settings, then its graphs, then their operands.
  Values add_higher_order(const std::string& name, const Document& node, const Scope& scope) {
    Values settings;
    std::vector<const Document*> graphs;
    Values operands;
    for (const Document& input : list_at(node, "inputs")) {
      const Document& argument = input.at("arg");
      if (argument.contains("as_graph")) {
        graphs.push_back(&argument);
        continue;
      }
      for (const Document& each : flattened(Document::array_t(1, argument))) {
        (graphs.empty() ? settings : operands).push_back(insert_argument(graph_, scope, each));
      }
    }

    Values results;
    if (name == "wrap_with_set_grad_enabled") {
      Node* before = insert_helper(graph_, "swap_grad_mode", {settings.at(0)});
      results = add_subgraph(*graphs.at(0), operands);
      insert_helper(graph_, "swap_grad_mode", before->outputs());
    } else if (name == "wrap_with_autocast") {  // The device, the dtype, whether it is enabled, and whether it caches.
      Node* before = insert_helper(graph_, "swap_autocast", {autocast_switch(settings, *graphs.at(0)), settings.at(1)});
      results = add_subgraph(*graphs.at(0), operands);
      insert_helper(graph_, "swap_autocast", before->outputs());
    } else if (name == "cond") {
      results = add_cond(settings.at(0), {graphs.at(0), graphs.at(1)}, operands, traceback_of(node));
    } else {
      refuse_unsupported("the higher-order operator " + name);
    }
    operands.push_back(settings.at(0));
    for (Value* operand : operands) insert_hold(graph_, operand);  // Python's caller still names them.
    return results;
  }

  void expect_view(Node& reshape) {
    if (!options_.mark_modules) return;
    const std::string source = SourceTrail::of(reshape.sourceRange()).describe();
    insert_view_check(
        graph_, reshape.input(0), reshape.output(),
        fmt::format("the file would fail on a GPU as it is: a view{} does not suit the GPU's strides. These "
                    "figures are with the copy that Python makes there. Export it on the GPU to run it",
                    source.empty() ? "" : " at " + source));
  }

  /// Without a GPU, PyTorch stores every `autocast("cuda")` as off. A block that really is off has the default dtype,
  /// and casts its operands to float32.
  Value* autocast_switch(const Values& settings, const Document& block) {
    const bool may_be_lost = options_.stands_for_python && !had_gpu_ &&
                             torch::jit::toIValue(settings.at(0)) == c10::IValue("cuda") &&
                             torch::jit::toIValue(settings.at(2)) == c10::IValue(false);
    const auto& nodes = list_at(block.at("as_graph").at("graph"), "nodes");
    if (!may_be_lost || nodes.empty()) return settings.at(2);
    const bool is_on = torch::jit::toIValue(settings.at(1)) == c10::IValue(c10::kBFloat16) ||
                       (std::ranges::none_of(nodes, casts_to_float) &&
                        (previous_node_ == nullptr || !casts_to_float(*previous_node_)));
    program_.provenance.caveats.push_back(
        {.text = fmt::format("an autocast block is taken as {}, since an export without a GPU stores every one as off",
                             is_on ? "on" : "off"),
         .source = most_telling(read_traceback(traceback_of(nodes.front()))),
         .is_about_python = true});
    return graph_.insertConstant(is_on);
  }

  Values add_cond(Value* condition, const std::array<const Document*, 2>& sides, const Values& operands,
                  std::string_view traceback) {
    if (condition->type()->kind() == c10::TypeKind::TensorType) {
      condition = graph_.insert(c10::aten::Bool, {condition});
      set_traceback(*condition->node(), traceback);
    }
    TORCH_CHECK(condition->type()->kind() == c10::TypeKind::BoolType, "the condition of a cond is not a bool");
    program_.provenance.caveats.push_back(
        {"cond keeps what its branch saves for backward, where PyTorch runs the branch again",
         Caveat::When::kInTraining, most_telling(read_traceback(traceback))});
    Node* branch = graph_.insertNode(graph_.create(c10::prim::If, {condition}, 0));
    const std::vector<ModuleFrame> around = open_calls_;
    for (const Document* side : sides) {
      torch::jit::Block* block = branch->addBlock();
      const torch::jit::WithInsertPoint inside(block);
      for (Value* output : add_subgraph(*side, operands)) block->registerOutput(output);
      move_to(around);
    }
    const auto types = [&](std::size_t side) {
      return c10::fmap(branch->blocks()[side]->outputs(), [](const Value* value) { return value->type()->kind(); });
    };
    TORCH_CHECK(types(0) == types(1), "the branches of a cond give different results");
    for (const Value* output : branch->blocks()[0]->outputs()) branch->addOutput()->setType(output->type());
    return branch->outputs().vec();
  }

  /// A functional graph gives the new values of what the model changes in place, and they are copied back.
  void return_outputs(const Document::array_t& specs, const Values& outputs, const Scope& scope) {
    TORCH_CHECK(specs.size() == outputs.size(), "its outputs do not match its signature");
    Values returned;
    for (std::size_t index = 0; index < specs.size(); ++index) {
      const auto [kind, spec] = untag(specs[index]);
      if (kind == "user_output" || kind == "loss_output") {
        returned.push_back(outputs[index]);
      } else if (kind == "buffer_mutation") {
        graph_.insert(c10::aten::copy_, {attribute(spec.at("buffer_name")), outputs[index]});
      } else if (kind == "user_input_mutation") {
        graph_.insert(c10::aten::copy_, {scope.at(spec.at("user_input_name")), outputs[index]});
      } else {
        refuse_unsupported("an output of the kind " + kind);
      }
    }
    graph_.registerOutput(graph_.insertNode(graph_.createTuple(returned))->output());
  }

  const ModuleTree& modules_;
  const LoadOptions& options_;
  Program& program_;
  torch::jit::Graph& graph_;
  std::map<std::string, Value*> attributes_;  ///< Modules and weights, by path.
  std::vector<ModuleFrame> open_calls_;
  const Document* previous_node_ = nullptr;
  bool had_gpu_ = false;
};

}  // namespace

void build_graph(const Document& exported, const ModuleTree& modules, const LoadOptions& options, Program& program) {
  program.graph = std::make_shared<torch::jit::Graph>();
  GraphBuilder(modules, options, program).build(exported);
  if (options.keep_names) hold_arguments_of_marked_calls(*program.graph);
}

}  // namespace memcast::exported
