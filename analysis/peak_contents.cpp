#include "analysis/peak_contents.h"

#include <algorithm>
#include <functional>
#include <map>

namespace memcast {
namespace {

std::string_view keeper_of(Category category) {
  switch (category) {
    case Category::kGradients:
      return "kept until the optimizer has run";
    case Category::kOptimizer:
      return "kept by the optimizer";
    case Category::kInputs:
      return "kept by the caller";
    case Category::kWorkspaces:
      return "kept by the library";
    case Category::kGathered:
      return "kept until it is sharded again";
    case Category::kBuckets:
      return "kept for reducing gradients";
    case Category::kKvCache:
      return "kept for the next token";
    case Category::kCopies:
    case Category::kLoaded:
      return "kept by the script";
    default:
      return "kept by the model";
  }
}

bool is_forward(const Position& position) {
  return position.phase == Phase::kForward || position.phase == Phase::kRecompute ||
         position.phase == Phase::kEvaluation;
}

/// `linear of head`, or in backward `AddmmBackward0 of head`.
std::string name_and_module(const Recording& run, Vertex vertex) {
  const std::optional<std::string> module = run.place_of(vertex).module;
  return run.flow().graph()[vertex].label() + (module ? " of " + module_label(*module) : "");
}

std::string reason_to_live(const Recording& run, std::size_t id, Vertex now) {
  const Storage& storage = run.flow().storages()[id];
  if (storage.is_scratch) return "scratch of that operator";
  if (run.labels[id].is_output) return "the model's output";
  const auto& readers = run.flow().readers(id);
  // It waits for its last reader. Autograd also saves tensors that it then does not read.
  const bool will_be_read = !readers.empty() && readers.back() >= now;
  const std::optional<Vertex> awaited = will_be_read ? readers.back() : storage.released_by;
  if (!awaited) return run.job.command.empty() ? std::string(keeper_of(Category::kConstants)) : "kept by the script";
  if (will_be_read && run.position_of(*awaited).phase == Phase::kRecompute && *awaited > now) {
    return "kept to recompute " + name_and_module(run, *awaited);
  }
  const bool is_saved =
      is_forward(run.position_of(storage.made_by)) && !run.flow().graph()[*awaited].autograd_node.empty();
  const std::string reason = will_be_read ? "read by " : "held until after ";
  return (is_saved ? "saved for " : reason) + name_and_module(run, *awaited);
}

/// No operator of this step is waiting for it, and no module owns it.
bool is_kept_by_script(const Recording& run, std::size_t id, std::size_t now) {
  if (const auto& role = run.labels[id].role) return !is_model_data(role->category);
  const auto& readers = run.flow().readers(id);
  const auto next = std::ranges::lower_bound(readers, run.flow().vertex_at(now));
  return next == readers.end() || run.position_of(*next).step > run.position_at(now).step;
}

/// `made` is the event of its allocation, and `now` that of the peak.
LiveTensor describe_storage(const Recording& run, std::size_t made, std::size_t now) {
  const std::size_t id = run.trace.events[made].storage;
  const TensorShape shape =
      run.dataflow ? run.flow().storages()[id].shape : TensorShape{{run.trace.events[made].bytes}, "uint8"};
  LiveTensor tensor{.shape = shape.sizes, .dtype = std::string(shape.dtype)};
  tensor.phase = run.position_at(made).phase;
  if (run.dataflow) {
    tensor.source = run.stacks.line_of(run.maker_of(id).stack);
    tensor.library_source = run.stacks.library_line_of(run.maker_of(id).stack);
  }
  if (const auto& role = run.labels[id].role) {
    if (role->module) tensor.module = run.timeline.modules[*role->module].path;
    tensor.made_by = role->name;
    tensor.kept_by = keeper_of(role->category);
  } else {
    tensor.module = run.timeline.place_of(run.position_at(made)).module;
    tensor.made_by = run.operator_at(made);
    if (run.dataflow) tensor.kept_by = reason_to_live(run, id, run.flow().vertex_at(now));
  }
  if (const auto keeper = run.keeper_of(id); keeper && is_kept_by_script(run, id, now))
    tensor.kept_by = "kept by " + describe(*keeper);
  if (const auto plan = run.trace.events[made].plan) {
    tensor.kept_by = run.trace.plans[*plan].is_margin ? kCudnnMargin : kCudnnWorkspace;
  }
  return tensor;
}

}  // namespace

std::vector<Category> categories_of(const Recording& run) {
  std::vector<Category> categories;
  for (std::size_t index = 0; index < run.trace.events.size(); ++index) {
    const Trace::Event& event = run.trace.events[index];
    if (event.action != Trace::Action::kAllocate) continue;
    const bool is_scratch = run.dataflow && run.flow().storages()[event.storage].is_scratch;
    const Category unnamed =
        is_forward(run.position_at(index)) && !is_scratch ? Category::kActivations : Category::kTemporaries;
    const auto& role = run.labels.at(event.storage).role;
    categories.push_back(role ? role->category : unnamed);
    if (event.plan) categories.back() = Category::kWorkspaces;
  }
  return categories;
}

std::vector<Alive> alive_at_peak(const Recording& run, const Replay& replay) {
  std::map<std::size_t, std::size_t> alive;  // The event that made each storage.
  for (std::size_t index = 0; index <= replay.peak_event && index < run.trace.events.size(); ++index) {
    const Trace::Event& event = run.trace.events[index];
    if (event.action == Trace::Action::kAllocate) alive[event.storage] = index;
    if (event.action == Trace::Action::kRelease) alive.erase(event.storage);
  }
  const std::vector<Category> categories = categories_of(run);
  std::vector<Alive> tensors;
  tensors.reserve(alive.size());
  for (const auto& [id, made] : alive) {
    if (replay.block_sizes[id] == 0) continue;  // cuDNN has fallen back to an engine without a workspace.
    LiveTensor& tensor = tensors.emplace_back(Alive{id, describe_storage(run, made, replay.peak_event)}).tensor;
    if (run.trace.events[made].plan && replay.fallbacks > 0) tensor.shape = {replay.block_sizes[id]};
    tensor.bytes = replay.block_sizes[id];
    tensor.category = categories[id];
  }
  std::ranges::stable_sort(tensors, std::greater(), [](const Alive& each) { return each.tensor.bytes; });
  return tensors;
}

}  // namespace memcast
