#include "ir/program.h"

#include <fmt/format.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/passes/autocast.h>
#include <torch/csrc/jit/passes/inline_fork_wait.h>
#include <torch/csrc/jit/passes/inliner.h>
#include <torch/csrc/jit/passes/remove_expands.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/serialization/import.h>

#include <utility>

#include "ir/failure.h"
#include "ir/file_format.h"
#include "ir/module_markers.h"
#include "ir/nodes.h"
#include "ir/quiet_scope.h"
#include "ir/weightless_load.h"
#include "support/errors.h"

namespace memcast {
namespace {

using torch::jit::Graph;
using torch::jit::Node;

bool has_forks(Graph& graph) {
  bool found = false;
  for_each_node(*graph.block(), [&](const Node& node) { found = found || node.kind() == c10::prim::fork; });
  return found;
}

/// Tracing bakes in the device that it ran on.
void point_devices_at_gpu(Graph& graph) {
  for_each_node(*graph.block(), [](Node& node) {
    if (node.kind() == c10::prim::Constant && node.hasAttribute(c10::attr::value) &&
        node.output()->type()->kind() == c10::TypeKind::DeviceObjType) {
      node.s_(c10::attr::value, "cuda:0");
    }
  });
}

[[noreturn]] void explain_load_failure(const std::filesystem::path& file, const std::exception& error) {
  const Failure failure = read_failure(error);
  if (const auto name = unknown_operator(error)) {
    throw CannotTell(fmt::format("{} uses {}, an operator that is not part of LibTorch", file.string(), *name),
                     "Export the model without the part that calls it.");
  }
  throw BadInput(fmt::format("cannot load {}: {}", file.string(), failure.message),
                 "The file is damaged, or from a newer PyTorch. Save it again with torch.jit.save.");
}

Program make_program(std::string name, const torch::jit::Module& root, const LoadOptions& options) {
  const auto forward = root.find_method("forward");
  if (!forward) {
    throw BadInput(fmt::format("{} has no forward method", name), "Export a module whose forward does the work.");
  }
  Program program{.name = std::move(name),
                  .root = root,
                  .has_weights = options.read_weights,
                  .schema = forward->function().getSchema()};
  for (torch::jit::Function* function : root._ivalue()->compilation_unit()->get_functions()) {
    if (!function->isGraphFunction()) continue;
    const auto graph = torch::jit::toGraphFunction(*function).graph();
    if (has_forks(*graph)) {
      program.has_forks = true;
      torch::jit::InlineForkWait(graph);
    }
    if (options.mark_modules) mark_module_calls(*graph);
  }

  // Autocast works in the dispatcher, as it does in eager mode, and not as a graph pass.
  torch::jit::setAutocastMode(false);
  // Inlining folds each callee's constant branches, which shortens the lives of the tensors that they name.
  const torch::jit::GraphOptimizerEnabledGuard fold_callees(true);
  program.graph = forward->graph()->copy();
  torch::jit::Inline(*program.graph);
  torch::jit::RemoveExpands(program.graph);  // The one pass that PyTorch's executor runs without fusion.
  point_devices_at_gpu(*program.graph);
  return program;
}

}  // namespace

Program load_program(const std::filesystem::path& file, const LoadOptions& options) {
  require_torchscript(file);
  const QuietScope quiet;
  try {
    return make_program(file.filename().string(),
                        options.read_weights ? torch::jit::load(file.string(), c10::kCPU) : load_without_weights(file),
                        options);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    explain_load_failure(file, error);
  }
}

}  // namespace memcast
