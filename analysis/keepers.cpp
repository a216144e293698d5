#include "analysis/keepers.h"

#include <map>

#include "recording/lives.h"

namespace memcast {
namespace {

bool may_be_given_keeper(const Recording& run, const Lives& lives, std::size_t id) {
  const Recording::Label& label = run.labels[id];
  const bool has_owner = label.role && label.role->category != Category::kInputs &&
                         label.role->category != Category::kConstants && label.role->category < Category::kCopies;
  return !label.keeper && !has_owner && lives.outlives_its_turn(id);
}

void spread_through_graphs(Recording& run, const Lives& lives) {
  const Dataflow& flow = run.flow();
  std::vector<std::optional<std::size_t>> kept_result(boost::num_vertices(flow.graph()));  // That it leads to.
  for (std::size_t id = 0; id < flow.storages().size(); ++id) {
    if (!run.labels[id].keeper) continue;
    kept_result[flow.storages()[id].made_by] = id;
    for (const Vertex reader : flow.readers(id)) {
      if (flow.graph()[reader].name.ends_with('_')) kept_result[reader] = id;  // As `total += loss`.
    }
  }
  for (Vertex vertex = kept_result.size(); vertex-- > 0;) {
    if (!kept_result[vertex] || run.position_of(vertex).phase != Phase::kForward) continue;
    for (const std::size_t input : flow.inputs(vertex)) {
      auto& earlier = kept_result[flow.storages()[input].made_by];
      if (!earlier) earlier = kept_result[vertex];
    }
  }
  for (std::size_t id = 0; id < flow.storages().size(); ++id) {
    const Vertex maker = flow.storages()[id].made_by;
    const auto result = kept_result[maker];
    if (!result || run.position_of(maker).phase != Phase::kForward || !may_be_given_keeper(run, lives, id)) continue;
    // What goes before the kept tensor does was not held by it.
    const auto release_of = [&](std::size_t each) { return flow.storages()[each].released_by.value_or(SIZE_MAX); };
    if (release_of(id) < release_of(*result)) continue;
    run.labels[id].keeper = run.labels[*result].keeper;
    run.labels[id].is_kept_by_graph = true;
  }
}

void spread_along_lines(Recording& run, const Lives& lives) {
  const auto site_of = [&](std::size_t id) { return std::tie(run.maker_of(id).stack, run.maker_of(id).name); };
  std::map<decltype(site_of(0)), std::size_t> longest_kept;
  const auto length_of = [&](std::size_t id) { return lives.end(id) - lives.start(id); };
  for (std::size_t id = 0; id < run.labels.size(); ++id) {
    if (!run.labels[id].keeper) continue;
    std::size_t& longest = longest_kept.try_emplace(site_of(id), id).first->second;
    if (length_of(id) > length_of(longest)) longest = id;
  }
  for (std::size_t id = 0; id < run.labels.size(); ++id) {
    const auto like = longest_kept.find(site_of(id));
    if (like == longest_kept.end() || !may_be_given_keeper(run, lives, id)) continue;
    run.labels[id].keeper = run.labels[like->second].keeper;
    run.labels[id].is_kept_by_graph = run.labels[like->second].is_kept_by_graph;
  }
}

}  // namespace

void spread_keepers(Recording& run) {
  if (run.keepers.empty()) return;
  const Lives lives(run);
  spread_through_graphs(run, lives);
  spread_along_lines(run, lives);
}

}  // namespace memcast
