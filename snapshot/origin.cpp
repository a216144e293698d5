#include "snapshot/origin.h"

#include <algorithm>
#include <ranges>

#include "support/text.h"

namespace memcast {
namespace {

bool is_python(const Snapshot::Frame& frame) { return frame.file.ends_with(".py") || frame.file.starts_with('<'); }

/// `linear` for `at::_ops::linear::call(...)`.
std::string name_between(std::string_view function, std::string_view before, std::string_view after) {
  if (!function.starts_with(before)) return "";
  function.remove_prefix(before.size());
  const std::size_t end = function.find("::");
  return end != std::string_view::npos && function.substr(end).starts_with(after) ? std::string(function.substr(0, end))
                                                                                  : "";
}

/// An overload's name follows the operator's, as in `add_Tensor`.
std::string without_overload(std::string name) {
  for (const std::string_view overload : {"_Tensor", "_Scalar", "_List", "_dtype", "_int", "_dim", "_memory_format"})
    name.erase(std::min(name.find(overload, 1), name.size()));
  return name;
}

/// Frames come from the outermost on.
void follow_native(Origin& origin, std::string_view function) {
  if (contains(function, "autograd::Engine::") || function.starts_with(kBackwardPrefix))
    origin.phase = Phase::kBackward;
  if (contains(function, "gc_collect") || contains(function, "GC_Collect")) origin.is_in_collector = true;
  if (contains(function, "_scaled_dot_product_attention_math")) origin.is_math_attention = true;
  if (contains(function, "BlasHandle") || contains(function, "CUDABlasLtWorkspace"))
    origin.category = Category::kWorkspaces;
  if (std::string node = name_between(function, "torch::autograd::generated::", "::apply"); !node.empty())
    origin.autograd_node = std::move(node);
  if (origin.operation.empty()) origin.operation = without_overload(name_between(function, "at::_ops::", "::call"));
}

void follow_python(Origin& origin, const Frame& frame) {
  const std::string& function = frame.function;
  const bool is_of_module = frame.file == "torch/nn/modules/module.py";
  if (is_of_module && function.ends_with("_call_impl") && !origin.phase) {
    origin.phase = Phase::kForward;
    origin.model_call = origin.stack;
  }
  // Only autograd's own thread starts in one of these. The others are the script's, waiting for it.
  const bool starts_in_backward =
      !origin.stack && (frame.file == "torch/autograd/function.py" || frame.file == "torch/utils/checkpoint.py");
  if (starts_in_backward || function == "_engine_run_backward" || function == "_make_grads")
    origin.phase = Phase::kBackward;
  if (frame.file.starts_with("torch/optim/") && function == "wrapper") origin.phase = Phase::kOptimizer;
  if (frame.file == "torch/optim/optimizer.py" && function == "load_state_dict") origin.category = Category::kOptimizer;
  const bool makes_weights = (is_of_module && function == "_apply") || function == "from_pretrained" ||
                             frame.file.ends_with("/core_model_loading.py") ||
                             (frame.file.starts_with("torch/nn/modules/") && function == "__init__");
  if (makes_weights) origin.category = Category::kParameters;
  if (frame.file == "transformers/cache_utils.py") origin.category = Category::kKvCache;
}

bool is_of_loss_alone(const Origin& origin, const Stacks& stacks) {
  const auto frames = stacks.frames_of(origin.stack);
  const auto call = std::ranges::count(frames, "_call_impl", &Frame::function);
  return call == 1 && std::ranges::count(frames, "torch/nn/modules/loss.py", &Frame::file) > 0;
}

/// For a stack without the frames of C++.
std::string operation_of(const Frame& innermost) {
  if (innermost.function.starts_with("_multi_tensor")) return "_foreach";
  return innermost.file == "torch/nn/functional.py" ? innermost.function : "";
}

}  // namespace

std::vector<Origin> origins_of(const Snapshot& snapshot, Stacks& stacks) {
  std::vector<std::optional<Frame>> of_python;
  of_python.reserve(snapshot.frames.size());
  for (const Snapshot::Frame& frame : snapshot.frames)
    of_python.push_back(is_python(frame) ? frame_at(frame.file, frame.line, frame.function) : std::nullopt);
  const bool has_stacks = std::ranges::any_of(snapshot.frames, is_python);

  std::vector<Origin> origins;
  for (const Snapshot::Frames& frames : snapshot.stacks) {
    Origin& origin = origins.emplace_back();
    for (const std::size_t number : frames | std::views::reverse) {
      if (std::optional<Frame> frame = of_python[number]) {
        follow_python(origin, *frame);
        frame->caller = origin.stack;
        origin.stack = stacks.share(*frame);
        origin.operation.clear();
      } else if (!is_python(snapshot.frames[number])) {
        follow_native(origin, snapshot.frames[number].function);
      }
    }
    if (origin.stack && origin.operation.empty()) origin.operation = operation_of(stacks.frames()[*origin.stack]);
    if (has_stacks && !origin.stack) origin.phase = Phase::kBackward;  // Autograd's thread runs no Python.
    if (origin.phase != Phase::kForward || is_of_loss_alone(origin, stacks)) origin.model_call.reset();
  }
  return origins;
}

}  // namespace memcast
