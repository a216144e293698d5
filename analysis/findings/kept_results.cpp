#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/findings/rules.h"
#include "support/text.h"

namespace memcast::findings {
namespace {

constexpr std::size_t kFewestKept = 3;  // A loop's variable holds one result while the next is made.

bool may_be_result(const Evidence& evidence, std::size_t id) {
  const auto& role = evidence.run.labels[id].role;
  const bool has_owner = role && role->category != Category::kInputs;
  return !has_owner && evidence.lives.outlives_its_turn(id) && !evidence.is_saved_for_backward(id);
}

/// The site's results that are alive together with those of several other turns, as in a list.
std::vector<std::size_t> piled_results(const Evidence& evidence, std::size_t site) {
  const Lives& lives = evidence.lives;
  std::vector<std::size_t> results;
  std::map<std::size_t, std::size_t> first_of_turn;  // Its event.
  for (const std::size_t id : evidence.storages_of(site)) {
    if (!may_be_result(evidence, id)) continue;
    results.push_back(id);
    first_of_turn.try_emplace(lives.first_turn(id), lives.start(id));
  }
  // The last of a list see no later ones, and go when the first do.
  std::set<std::optional<Vertex>> releases;
  std::set<std::size_t> turns;
  std::erase_if(results, [&](std::size_t id) {
    auto later = first_of_turn.find(lives.first_turn(id));
    for (std::size_t count = 1; count < kFewestKept && later != first_of_turn.end(); ++count) ++later;
    if (later != first_of_turn.end() && later->second < lives.end(id))
      releases.insert(evidence.storage(id).released_by);
    if (!releases.contains(evidence.storage(id).released_by)) return true;
    turns.insert(lives.first_turn(id));
    return false;
  });
  return turns.size() >= kFewestKept ? results : std::vector<std::size_t>();
}

/// Whether each result is made of the one before and is larger, as with `all = cat([all, new])`.
bool is_appended_to(const Evidence& evidence, std::size_t site) {
  std::size_t links = 0;
  for (const std::size_t id : evidence.storages_of(site)) {
    const Storage& storage = evidence.storage(id);
    const auto is_shorter_self = [&](std::size_t input) {
      return evidence.site_of(input) == site && evidence.storage(input).bytes < storage.bytes &&
             evidence.lives.first_turn(input) < evidence.lives.first_turn(id);
    };
    if (std::ranges::any_of(evidence.run.flow().inputs(storage.made_by), is_shorter_self)) ++links;
  }
  return links + 1 >= kFewestKept;
}

bool is_in_module(const Evidence& evidence, Vertex vertex) { return evidence.run.position_of(vertex).call.has_value(); }

enum class Part : std::uint8_t { kNone, kPiled, kAppended, kJoined };

/// Whether it comes of working on all results at once, as a metric does at the end.
bool is_joined(const Evidence& evidence, std::size_t id, const std::vector<Part>& parts) {
  constexpr Bytes kMostGrowth = 8;  // From a mask to indices. Anything larger is a cause of its own.
  const Dataflow& flow = evidence.run.flow();
  const Vertex maker = evidence.storage(id).made_by;
  if (is_in_module(evidence, maker) || !flow.graph()[maker].autograd_node.empty()) return false;
  std::size_t piled = 0;
  Bytes read = 0;
  for (const std::size_t input : flow.inputs(maker)) {
    if (parts[input] == Part::kNone) continue;
    piled += parts[input] == Part::kPiled ? 1 : kFewestKept;
    read = std::min(read + evidence.storage(input).bytes, kMostBytes / kMostGrowth);
  }
  return piled >= kFewestKept && evidence.storage(id).bytes <= kMostGrowth * read;
}

/// By storage.
std::vector<Part> parts_of(const Evidence& evidence) {
  std::vector<Part> parts(evidence.run.flow().storages().size());
  for (std::size_t site = 0; site < evidence.site_count(); ++site) {
    const auto storages = evidence.storages_of(site);
    if (storages.size() < kFewestKept) continue;
    if (!is_in_module(evidence, evidence.storage(storages[0]).made_by) && is_appended_to(evidence, site)) {
      for (const std::size_t id : storages) parts[id] = Part::kAppended;
    } else {
      for (const std::size_t id : piled_results(evidence, site)) parts[id] = Part::kPiled;
    }
  }
  for (std::size_t id = 0; id < parts.size() && evidence.lives.start(id) <= evidence.peak_event; ++id) {
    if (parts[id] == Part::kNone && is_joined(evidence, id, parts)) parts[id] = Part::kJoined;
  }
  return parts;
}

std::string describe_kept(const Evidence& evidence, const Suspects& kept, bool is_appended) {
  const std::string keepers = keepers_of(evidence, kept);
  const std::string lines = foremost(kept, [](const Alive& each) { return each.tensor.source; });
  const std::string origin = lines.empty() ? "" : ", from " + lines;
  const bool is_evaluation = kept.front()->tensor.phase == Phase::kEvaluation;
  return fmt::format("The results of every {}batch are gathered on the GPU{}: {} by now{}.",
                     is_evaluation ? "evaluation " : "", keepers.empty() ? "" : ", in " + keepers,
                     is_appended ? evidence.describe(kept.front()->storage) : count_of(kept.size(), "tensor"),
                     is_appended ? ", and each batch copies all of it" : origin);
}

/// How often each prompt is repeated before the model is called, as beams are.
std::int64_t repeats_of_prompt(const Evidence& evidence, std::int64_t sequences) {
  const Dataflow& flow = evidence.run.flow();
  const auto rows_of = [&](std::size_t id) {
    const std::vector<std::int64_t>& sizes = evidence.storage(id).shape.sizes;
    return sizes.empty() ? 0 : sizes.front();
  };
  for (std::size_t id = 0; id < flow.storages().size() && evidence.lives.start(id) < evidence.peak_event; ++id) {
    const Vertex maker = evidence.storage(id).made_by;
    if (!flow.graph()[maker].name.starts_with("repeat") || is_in_module(evidence, maker)) continue;
    for (const std::size_t input : flow.inputs(maker)) {
      if (rows_of(id) == sequences && rows_of(input) > 0 && rows_of(input) < sequences)
        return sequences / rows_of(input);
    }
  }
  return 1;
}

}  // namespace

Lead kept_results(const Evidence& evidence) {
  const std::vector<Part> parts = parts_of(evidence);
  Suspects kept = evidence.select_working(
      [&](std::size_t id) { return parts[id] == Part::kPiled || parts[id] == Part::kAppended; });
  const Suspects joined = evidence.select_working([&](std::size_t id) { return parts[id] == Part::kJoined; });
  Finding finding{.text = "The results of every batch are gathered on the GPU.",
                  .fix = "Move each result to the CPU, or reduce it to what you need, before you keep it."};
  if (!kept.empty()) finding.text = describe_kept(evidence, kept, parts[kept.front()->storage] == Part::kAppended);
  if (!kept.empty() &&
      std::ranges::none_of(kept, [&](const Alive* each) { return evidence.run.keeper_of(each->storage).has_value(); }))
    finding.text += " Look for a list, an attribute or a stored exception that keeps them.";
  const Suspects in_graphs = evidence.select_working(
      [&](std::size_t id) { return parts[id] == Part::kPiled && evidence.run.labels[id].is_kept_by_graph; });
  if (2 * bytes_of(in_graphs) > bytes_of(kept)) {
    finding.text += " They are not detached, so each keeps the activations that its backward pass would need.";
    finding.fix = "Keep .item() or .detach() of each result, and evaluate under torch.no_grad().";
  }
  if (bytes_of(joined) > bytes_of(kept) / 4) {
    const std::string line = foremost(joined, [](const Alive& each) { return each.tensor.source; }, 1);
    finding.text += fmt::format(" {} then works on all of them at once, which takes {} of this.",
                                line.empty() ? "The job" : line, format_bytes(bytes_of(joined)));
  }
  if (evidence.run.growth_per_step > 0 && !evidence.run.course.ran_to_end)
    finding.text += fmt::format(" Each step adds {}.", format_bytes(evidence.run.growth_per_step));
  kept.insert(kept.end(), joined.begin(), joined.end());
  return {std::move(finding), std::move(kept)};
}

Lead kv_cache(const Evidence& evidence) {
  std::map<std::size_t, bool> are_caches;  // By site.
  Suspects tensors = evidence.select([&](const Alive& each) {
    if (each.tensor.category != Category::kActivations) return each.tensor.category == Category::kKvCache;
    const auto [known, is_new] = are_caches.try_emplace(evidence.site_of(each.storage));
    if (is_new) known->second = each.tensor.module && is_appended_to(evidence, known->first);
    return known->second;
  });
  if (tensors.empty()) return {};
  Finding finding{.text = fmt::format("The key-value cache, in {} such as {}.", count_of(tensors.size(), "tensor"),
                                      evidence.describe(tensors.front()->storage)),
                  .fix = "Generate fewer sequences at once, or shorter ones."};
  // Attention takes sequences, heads, tokens and width, in that order.
  if (const std::vector<std::int64_t>& sizes = tensors.front()->tensor.shape; sizes.size() == 4) {
    finding.text = fmt::format("The key-value cache holds {} of {} tokens.",
                               count_of(static_cast<std::size_t>(sizes[0]), "sequence"), sizes[2]);
    if (const std::int64_t repeats = repeats_of_prompt(evidence, sizes[0]); repeats > 1) {
      finding.text += fmt::format(
          " Each prompt is repeated {} times, once for each beam or sample, which multiplies "
          "the cache and the activations.",
          repeats);
      finding.fix = "Use fewer beams or samples for each prompt.";
    }
  }
  return {std::move(finding), std::move(tensors)};
}

}  // namespace memcast::findings
