#include "ir/load.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/passes/autocast.h>

#include <utility>

#include "ir/exported/reader.h"
#include "ir/graph/failure.h"
#include "ir/graph/model_guard.h"
#include "ir/graph/nodes.h"
#include "ir/passes/module_markers.h"
#include "ir/passes/open_branches.h"
#include "ir/torchscript/reader.h"
#include "support/activity.h"

namespace memcast {
namespace {

using torch::jit::Graph;
using torch::jit::Node;

/// Tracing bakes in the device that it ran on. A comparison with the CPU must keep its meaning.
void point_devices_at_gpu(Graph& graph) {
  for_each_node(*graph.block(), [&](Node& node) {
    if (!is_device_constant(node)) return;
    const bool is_numbered_gpu = node.s(c10::attr::value).starts_with("cuda:");
    Node* gpu = graph.createClone(&node, {})->insertBefore(&node)->s_(c10::attr::value, "cuda:0");
    for (const torch::jit::Use& use : torch::jit::use_list(node.output()->uses())) {
      if (is_numbered_gpu || !only_inspects_device(use)) use.user->replaceInput(use.offset, gpu->output());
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
                 "The file is damaged, or from a newer PyTorch. Save or download it again.");
}

Program make_program(const std::shared_ptr<Archive>& archive, const LoadOptions& options) {
  if (options.read_weights && archive->is_stripped()) {
    throw BadInput(fmt::format("{} is a stripped model, and has no weights to run", archive->file().string()),
                   "Give the file that it was made from.");
  }
  torch::jit::setAutocastMode(false);  // Autocast works in the dispatcher, as in eager mode, and not as a graph pass.
  Program program =
      archive->is_exported() ? exported::read_program(archive, options) : torchscript::read_program(archive, options);
  program.name = archive->file().filename().string();
  program.has_weights = options.read_weights;
  program.provenance.is_stripped = archive->is_stripped();
  point_devices_at_gpu(*program.graph);
  if (options.mark_modules) mark_backward_calls(*program.graph);
  if (!options.read_weights) mark_open_branches(*program.graph);
  return program;
}

}  // namespace

Program load_program(const std::filesystem::path& file, const LoadOptions& options) {
  std::error_code unreadable;  // Opening it says why.
  const auto file_bytes = static_cast<Bytes>(std::filesystem::file_size(file, unreadable));
  const Limits limits = options.read_weights && !unreadable ? options.limits.with_room_for(file_bytes) : options.limits;
  std::unique_ptr<Program> program;
  load_confined(file, limits, [&] {
    const std::shared_ptr<Archive> archive = Archive::open(file, limits);
    if (options.read_weights) archive->verify_weights();
    program = std::make_unique<Program>(make_program(archive, options));
  });
  return std::move(*program);
}

void load_confined(const std::filesystem::path& file, const Limits& limits, const std::function<void()>& load) {
  const Activity activity("Loading " + file.filename().string());
  const ModelGuard guard(limits, &Limits::load_seconds);  // A model's `__setstate__` runs as it loads.
  try {
    load();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const std::exception& error) {
    guard.rethrow_refusal(fmt::format("loading {}", file.string()));
    explain_load_failure(file, error);
  }
}

}  // namespace memcast
