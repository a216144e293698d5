#include "search/checkpoint_choice.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <ranges>
#include <set>

namespace memcast {
namespace {

// A card does about this much arithmetic in the time that it takes to make a byte from others in its memory.
constexpr double kOperationsPerByte = 50;

double elements_of(const TensorShape& tensor) {
  return std::accumulate(tensor.sizes.begin(), tensor.sizes.end(), 1.0, std::multiplies());
}

/// The multiplications and additions of matrix products, convolutions and attention. Other operators wait for memory.
double arithmetic_of(const Operation& operation) {
  if (operation.inputs.size() < 2 || operation.outputs.empty()) return 0;
  const std::string& name = operation.name;
  const std::vector<std::int64_t>& first = operation.inputs[0].sizes;
  const std::vector<std::int64_t>& second = operation.inputs[1].sizes;
  if (first.empty() || second.size() < 2) return 0;
  const auto with_terms = [&](auto count) {
    return 2 * elements_of(operation.outputs[0]) * static_cast<double>(count);
  };
  if (name == "linear" || name == "matmul" || name == "mm" || name == "bmm") return with_terms(first.back());
  if (name == "addmm" || name == "baddbmm") return with_terms(second.back());
  if (name == "scaled_dot_product_attention") return 2 * with_terms(second[second.size() - 2]);
  if (!name.starts_with("conv") && name != "_convolution") return 0;
  return with_terms(elements_of(operation.inputs[1]) / static_cast<double>(std::max<std::int64_t>(second[0], 1)));
}

/// What checkpointing one call would do.
struct Effect {
  const ModuleCall* call = nullptr;
  Bytes forgotten = 0;  ///< All of it comes back at once when the call is recomputed.
  Bytes inputs = 0;     ///< Those that nothing keeps as it is.
  double work = 0;
  bool changes_input = false;  ///< Then it cannot run again.
};

class EffectFinder {
 public:
  EffectFinder(const Recording& run, const ModuleCall& root) : run_(run), graph_(run.flow().graph()), root_(root) {}

  [[nodiscard]] Effect effect_of(const ModuleCall& call) const {
    const Vertex first = first_after(call.enter_mark);
    const Vertex end = first_after(call.leave_mark);
    const std::vector<Storage>& storages = run_.flow().storages();
    const auto first_storage = [&](Vertex vertex) {
      return static_cast<std::size_t>(std::ranges::lower_bound(storages, vertex, {}, &Storage::made_by) -
                                      storages.begin());
    };
    Effect effect{&call};
    for (const std::size_t id : std::views::iota(first_storage(first), first_storage(end))) {
      effect.work += kOperationsPerByte * static_cast<double>(storages[id].bytes);
      if (outlives_forward(id) && !is_wanted_from(end, id)) effect.forgotten += storages[id].bytes;
    }
    std::set<std::size_t> inputs;
    for (Vertex vertex = first; vertex < end; ++vertex) {
      effect.work += arithmetic_of(graph_[vertex]);
      bool is_written = graph_[vertex].name.ends_with('_');  // That goes for an operator's first tensor.
      for (const auto& edge : boost::make_iterator_range(boost::in_edges(vertex, graph_))) {
        const std::size_t id = graph_[edge].storage;
        const bool is_input = storages[id].made_by < first && !run_.labels[id].role;
        effect.changes_input = (std::exchange(is_written, false) && is_input) || effect.changes_input;
        if (is_input && !outlives_forward(id) && inputs.insert(id).second) effect.inputs += storages[id].bytes;
      }
    }
    return effect;
  }

 private:
  [[nodiscard]] Vertex first_after(std::size_t mark) const {
    const auto vertices = std::views::iota(Vertex{0}, boost::num_vertices(graph_));
    return *std::ranges::partition_point(vertices, [&](Vertex vertex) { return graph_[vertex].stretch <= mark; });
  }

  [[nodiscard]] bool outlives_forward(std::size_t id) const {
    const std::optional<Vertex>& last = run_.flow().storages()[id].released_by;
    return !last || graph_[*last].stretch > root_.leave_mark + 1;  // The loss has a stretch of its own.
  }

  /// Whether anything but backward wants the storage from that operator on.
  [[nodiscard]] bool is_wanted_from(Vertex vertex, std::size_t id) const {
    const std::vector<Vertex>& readers = run_.flow().readers(id);
    const auto reader = std::ranges::lower_bound(readers, vertex);
    return run_.labels[id].is_output || run_.labels[id].role ||
           (reader != readers.end() && graph_[*reader].stretch <= root_.leave_mark);
  }

  const Recording& run_;
  const DataflowGraph& graph_;
  const ModuleCall& root_;
};

/// The outermost calls that forget at most `most`. Each call comes before those inside it.
std::vector<Effect> outermost_within(std::span<const Effect> effects, Bytes most) {
  std::vector<Effect> chosen;
  for (const Effect& effect : effects) {
    const bool is_inside = !chosen.empty() && effect.call->enter_mark < chosen.back().call->leave_mark;
    if (!is_inside && !effect.changes_input && effect.forgotten <= most && effect.forgotten > effect.inputs) {
      chosen.push_back(effect);
    }
  }
  return chosen;
}

/// Large calls keep few inputs, but the largest one's recomputation makes a peak of its own.
Bytes gain_of(const std::vector<Effect>& chosen) {
  Bytes saved = 0;
  Bytes largest = 0;
  for (const Effect& effect : chosen) {
    saved += effect.forgotten - effect.inputs;
    largest = std::max(largest, effect.forgotten);
  }
  return saved - largest;
}

}  // namespace

std::vector<CheckpointCandidate> rank_checkpoints(const Recording& run) {
  auto calls = run.timeline.calls | std::views::filter([&](const auto& call) { return run.timeline.is_latest(call); });
  const EffectFinder finder(run, calls.front());
  const Effect whole = finder.effect_of(calls.front());
  std::vector<Effect> effects;
  std::set<std::size_t> unrepeatable{calls.front().module};
  for (const ModuleCall& call : calls) {
    effects.push_back(finder.effect_of(call));
    if (effects.back().changes_input) unrepeatable.insert(call.module);
  }
  // A pattern takes all of a module's calls, or none.
  std::erase_if(effects, [&](const Effect& effect) { return unrepeatable.contains(effect.call->module); });

  std::vector<Effect> best = outermost_within(effects, whole.forgotten);
  for (Bytes most = whole.forgotten / 2; most > 0; most /= 2) {
    std::vector<Effect> finer = outermost_within(effects, most);
    if (gain_of(finer) > gain_of(best)) best = std::move(finer);
  }

  std::map<std::size_t, CheckpointCandidate> by_module;
  for (const Effect& effect : best) {
    CheckpointCandidate& candidate = by_module[effect.call->module];
    candidate.path = run.timeline.modules[effect.call->module].path;
    candidate.saved += effect.forgotten - effect.inputs;
    candidate.share_of_work += effect.work / whole.work;
  }
  const auto candidates = std::views::values(by_module);
  std::vector<CheckpointCandidate> ranked(candidates.begin(), candidates.end());
  std::ranges::stable_sort(ranked, std::greater(), [](const CheckpointCandidate& candidate) {
    return static_cast<double>(candidate.saved) / candidate.share_of_work;
  });
  return ranked;
}

}  // namespace memcast
