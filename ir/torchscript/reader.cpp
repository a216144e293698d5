#include "ir/torchscript/reader.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/jit/passes/inline_fork_wait.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/passes/remove_expands.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include "ir/archive/weightless_load.h"
#include "ir/graph/nodes.h"
#include "ir/passes/module_markers.h"
#include "ir/passes/python_names.h"
#include "ir/passes/recorded_names.h"
#include "ir/program/python_differences.h"
#include "support/text.h"

namespace memcast::torchscript {
namespace {

using torch::jit::Graph;
using torch::jit::Node;

bool has_forks(Graph& graph) {
  bool found = false;
  for_each_node(*graph.block(), [&](const Node& node) { found = found || node.kind() == c10::prim::fork; });
  return found;
}

torch::jit::Method find_method(const Program& program, const std::string& name) {
  if (const auto method = program.root.find_method(name)) return *method;
  std::vector<std::string> names;
  for (const torch::jit::Method& method : program.root.get_methods()) names.push_back(method.name());
  throw BadInput(fmt::format("{} has no method {}", program.name, name),
                 names.empty()
                     ? "Export a module whose forward does the work."
                     : fmt::format("{}Choose one with --method: {}.", suggest(name, names), fmt::join(names, ", ")));
}

}  // namespace

Program read_program(const std::shared_ptr<Archive>& archive, const LoadOptions& options) {
  const torch::jit::Module root =
      options.read_weights ? torch::jit::load(archive, c10::kCPU) : load_without_weights(archive).root;
  Program program{.name = archive->file().filename().string(),
                  .root = root,
                  .schema = c10::FunctionSchema("", "", {}, {}),
                  .example_inputs = load_example_inputs(archive, options.method)};
  const torch::jit::Method method = find_method(program, options.method);
  program.schema = method.function().getSchema();
  for (torch::jit::Function* function : root._ivalue()->compilation_unit()->get_functions()) {
    if (!function->isGraphFunction()) continue;
    const auto graph = torch::jit::toGraphFunction(*function).graph();
    if (has_forks(*graph)) {
      program.has_forks = true;
      torch::jit::InlineForkWait(graph);
    }
    if (options.keep_names) keep_python_names(*graph);
    if (options.mark_modules) mark_module_calls(*graph);
    if (options.keep_arguments) use_all_arguments(*graph);
  }

  // Inlining folds each callee's constant branches, which shortens the lives of the tensors that they name.
  const torch::jit::GraphOptimizerEnabledGuard fold_callees(true);
  program.graph = method.graph()->copy();
  torch::jit::Inline(*program.graph);
  torch::jit::RemoveExpands(program.graph);  // The one pass that PyTorch's executor runs without fusion.
  program.provenance = examine_torchscript(root, *program.graph, !program.example_inputs.empty());
  note_python_differences(program, {.checkpoints = options.keep_arguments});
  if (options.keep_names) {
    keep_names_of_source_lines(*program.graph);
    program.provenance.caveats.push_back(lacks_names(program.provenance));
  }
  return program;
}

}  // namespace memcast::torchscript
