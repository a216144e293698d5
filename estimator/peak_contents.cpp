#include "estimator/peak_contents.h"

#include <algorithm>
#include <functional>
#include <set>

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
    default:
      return "kept by the model";
  }
}

bool is_made_by_forward(const Propagation& run, const Storage& storage) {
  const Phase phase = run.position_of(storage.made_by).phase;
  return phase == Phase::kForward || phase == Phase::kRecompute;
}

/// `linear of head`, or in backward `AddmmBackward0 of head`.
std::string name_and_module(const Propagation& run, Vertex vertex) {
  const std::optional<std::string> module = run.place_of(vertex).module;
  return run.dataflow.graph()[vertex].label() + (module ? " of " + module_label(*module) : "");
}

std::string reason_to_live(const Propagation& run, std::size_t id, Vertex now) {
  const Storage& storage = run.dataflow.storages()[id];
  if (storage.is_scratch) return "scratch of that operator";
  if (run.labels[id].is_output) return "the model's output";
  const auto& readers = run.dataflow.readers(id);
  // It waits for its last reader. Autograd also saves tensors that it then does not read.
  const bool will_be_read = !readers.empty() && readers.back() >= now;
  const std::optional<Vertex> awaited = will_be_read ? readers.back() : storage.released_by;
  if (!awaited) return std::string(keeper_of(Category::kConstants));
  if (will_be_read && run.position_of(*awaited).phase == Phase::kRecompute && *awaited > now) {
    return "kept to recompute " + name_and_module(run, *awaited);
  }
  const bool is_saved = is_made_by_forward(run, storage) && !run.dataflow.graph()[*awaited].autograd_node.empty();
  const std::string reason = will_be_read ? "read by " : "held until after ";
  return (is_saved ? "saved for " : reason) + name_and_module(run, *awaited);
}

LiveTensor describe_storage(const Propagation& run, std::size_t id, Bytes bytes, Vertex now) {
  const Storage& storage = run.dataflow.storages()[id];
  LiveTensor tensor{.bytes = bytes,
                    .category = category_of(run, id),
                    .shape = storage.shape.sizes,
                    .dtype = std::string(storage.shape.dtype)};
  if (const auto& role = run.labels[id].role) {
    if (role->module) tensor.module = run.timeline.modules[*role->module].path;
    tensor.made_by = role->name;
    tensor.kept_by = keeper_of(role->category);
  } else {
    tensor.module = run.place_of(storage.made_by).module;
    tensor.made_by = run.dataflow.graph()[storage.made_by].label();
    tensor.kept_by = reason_to_live(run, id, now);
  }
  return tensor;
}

}  // namespace

Category category_of(const Propagation& run, std::size_t storage) {
  if (const auto& role = run.labels[storage].role) return role->category;
  const Storage& made = run.dataflow.storages()[storage];
  return is_made_by_forward(run, made) && !made.is_scratch ? Category::kActivations : Category::kTemporaries;
}

std::vector<LiveTensor> alive_at_peak(const Propagation& run, const Replay& replay) {
  std::set<std::size_t> alive;
  for (std::size_t index = 0; index <= replay.peak_event && index < run.trace.events.size(); ++index) {
    const Trace::Event& event = run.trace.events[index];
    if (event.action == Trace::Action::kAllocate) alive.insert(event.storage);
    if (event.action == Trace::Action::kRelease) alive.erase(event.storage);
  }
  std::vector<LiveTensor> tensors;
  tensors.reserve(alive.size());
  for (const std::size_t id : alive) {
    tensors.push_back(describe_storage(run, id, replay.block_sizes[id], run.vertices_by_event[replay.peak_event]));
  }
  std::ranges::stable_sort(tensors, std::greater(), &LiveTensor::bytes);
  return tensors;
}

}  // namespace memcast
