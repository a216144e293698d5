#include "report/summary.h"

#include <ATen/core/dispatch/Dispatcher.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <unordered_set>

#include "estimator/estimate.h"
#include "estimator/rules/rules.h"
#include "estimator/shape_guesses.h"
#include "ir/dtypes.h"
#include "ir/input_binding.h"
#include "ir/input_values.h"
#include "ir/module_tree.h"
#include "ir/nodes.h"
#include "support/text.h"

namespace memcast {
namespace {

std::vector<at::Tensor> tensors_in(const std::vector<TreeModule>& modules, SlotKind kind) {
  std::vector<at::Tensor> tensors;
  for (const TreeModule& module : modules) {
    for (const std::size_t slot : tensor_slots(*module.object, kind))
      tensors.push_back(module.object->getSlot(slot).toTensor());
  }
  return tensors;
}

std::string describe_tensors(const std::vector<at::Tensor>& tensors) {
  std::unordered_set<const void*> seen;
  std::int64_t elements = 0;
  Bytes bytes = 0;
  for (const at::Tensor& tensor : tensors) {
    if (!seen.insert(tensor.unsafeGetTensorImpl()).second) continue;
    if (tensor.numel() > (kMostBytes - bytes) / tensor.element_size()) return "too many to count";
    elements += tensor.numel();
    bytes += tensor.numel() * tensor.element_size();
  }
  if (seen.empty()) return "none";
  return fmt::format("{} in {}, {}", fmt::group_digits(elements), count_of(seen.size(), "tensor"), format_bytes(bytes));
}

std::string describe_kind(const Provenance& file) {
  return fmt::format("TorchScript, {}{}{}{}", file.is_traced ? "traced" : "scripted",
                     file.traced_in_eval ? ", with a trace in eval mode" : "", file.is_frozen ? ", frozen" : "",
                     file.is_stripped ? ", stripped of its weights" : "");
}

std::string describe_argument(const Program& program, std::size_t index) {
  const c10::Argument& argument = arguments_of(program)[index];
  std::string text = fmt::format("{}: {}", argument.name(), argument.type()->annotation_str());
  if (const auto& fallback = argument.default_value()) text += " = " + python_text(*fallback);
  if (argument.type()->isSubtypeOf(*c10::OptionalType::ofTensor())) {
    text += fmt::format(", taken as {}", name_of(infer_dtype(program, index, {}, std::nullopt)));
  }
  if (index < program.example_inputs.size() && program.example_inputs[index].isTensor()) {
    text += ", traced with " + format_shape(program.example_inputs[index].toTensor().sizes());
  }
  return text;
}

/// A composite operator runs LibTorch's own code, so only a run shows what it reaches.
bool lacks_rule(const c10::FunctionSchema& schema) {
  const auto operation = c10::Dispatcher::singleton().findOp(schema.operator_name());
  if (!operation) return false;
  const std::string name = c10::toString(schema.operator_name());
  return !cuda_rules().entries().contains(name.substr(name.starts_with("aten::") ? 6 : 0)) && !is_composite(*operation);
}

void add_operators(Table& table, const Program& program) {
  constexpr std::size_t kLineWidth = 90;
  std::map<std::string, int> counts;
  std::set<std::string> without_rule;
  for_each_node(*program.graph->block(), [&](const torch::jit::Node& node) {
    const c10::FunctionSchema* schema = node.maybeSchema();
    const auto is_on_tensors = [](const torch::jit::Value* value) {
      return value->type()->kind() == c10::TypeKind::TensorType;
    };
    if (schema == nullptr || node.kind().is_prim() || std::ranges::none_of(node.outputs(), is_on_tensors)) return;
    const std::string name = node.kind().is_aten() ? node.kind().toUnqualString() : node.kind().toQualString();
    ++counts[name];
    if (lacks_rule(*schema)) without_rule.insert(name);
  });
  std::vector<std::string> lines(1);
  for (const auto& [name, count] : counts) {
    if (lines.back().size() + name.size() > kLineWidth) lines.emplace_back();
    lines.back() += fmt::format("{}{}  ", name, count > 1 ? fmt::format("×{}", count) : "");
  }
  for (const std::string& line : lines)
    table.add({&line == &lines.front() ? "Operators" : "", std::string(trim(line))});
  table.add({"Without a rule", without_rule.empty()
                                   ? "none"
                                   : fmt::format("{}: exit code 3 if one runs", fmt::join(without_rule, ", "))});
}

/// Tries the job's inputs or, if it has none, the file's examples and then some guesses. Returns the options to add.
std::vector<std::string> add_trial(Table& table, const Estimator& estimator, Job job) {
  const Program& program = estimator.program();
  std::vector<std::string> options;
  if (program.provenance.is_frozen && job.step.mode == Mode::kTrain) {
    job.step.mode = Mode::kInference;
    options = {"--mode", "inference"};
  }
  const bool has_inputs = !job.inputs.shapes.empty() || !job.inputs.file.empty();
  const bool is_guessing = !has_inputs && program.example_inputs.empty();
  for (const auto& shapes :
       is_guessing ? guess_shapes(program) : std::vector<std::vector<std::string>>{job.inputs.shapes}) {
    job.inputs.shapes = shapes;
    try {
      const Profile profile = estimator.estimate(job);
      table.add({"Trial run", fmt::format("{}{}", name_of(profile.confidence()),
                                          is_guessing ? ", with the guessed shapes below" : "")});
      for (const Assumption& assumption : profile.assumptions) table.add({"Assumes", describe(assumption)});
      for (const Input& input : has_inputs ? std::vector<Input>() : profile.setup.inputs) {
        options.insert(options.end(),
                       {"--input-shape", fmt::format("{}={}", input.name, format_tensor(input.shape, input.dtype))});
      }
      return options;
    } catch (const CannotTell& error) {
      table.add({"Trial run", fmt::format("cannot tell: {}", error.what())});
      if (has_inputs) return options;
      break;
    } catch (const BadInput&) {
      if (has_inputs) throw;
    }
  }
  for (const c10::Argument& argument : arguments_of(program)) {
    if (argument.default_value() || argument.type()->kind() == c10::TypeKind::OptionalType) continue;
    const bool has_tensors = argument.type()->annotation_str().find("Tensor") != std::string::npos;
    const char* key = argument.type()->kind() == c10::TypeKind::DictType ? ".KEY" : "";
    options.insert(options.end(), {has_tensors ? "--input-shape" : "--input",
                                   fmt::format("{}{}={}", argument.name(), key, has_tensors ? "SHAPE" : "VALUE")});
  }
  return options;
}

}  // namespace

std::string summarize(const std::filesystem::path& model, const Job& job, const std::vector<std::string>& words) {
  const Estimator estimator(model, job);
  const Program& program = estimator.program();
  const std::vector<TreeModule> modules = list_modules(program.root._ivalue());
  std::vector<at::Tensor> constants = tensors_in(modules, SlotKind::kAttribute);
  for_each_constant(*program.graph, [&](const at::Tensor& constant) { constants.push_back(constant); });
  std::vector<std::string> methods;
  for (const torch::jit::Method& method : program.root.get_methods()) methods.push_back(method.name());

  Table table("<<");
  table.add({"Kind", describe_kind(program.provenance)});
  table.add({"Model", fmt::format("{}, {}", modules.front().type, count_of(modules.size(), "module"))});
  table.add({"Methods", fmt::to_string(fmt::join(methods, ", "))});
  for (std::size_t index = 0; index < arguments_of(program).size(); ++index)
    table.add({"Argument", describe_argument(program, index)});
  table.add({"Parameters", describe_tensors(tensors_in(modules, SlotKind::kParameter))});
  table.add({"Buffers", describe_tensors(tensors_in(modules, SlotKind::kBuffer))});
  table.add({"Constants", describe_tensors(constants)});
  add_operators(table, program);

  std::vector<std::string> command{"memcast", "estimate", model.string()};
  std::ranges::copy(words, std::back_inserter(command));
  std::ranges::copy(add_trial(table, estimator, job), std::back_inserter(command));
  return fmt::format("{}\n{}\n{}\n", printable(program.name), table.render(), printable(shell_line(command)));
}

}  // namespace memcast
