#include "recording/vocabulary.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace memcast {
namespace {

using Name = std::string_view;

constexpr auto kPhases =
    std::to_array<Name>({"load", "forward", "backward", "optimizer", "recompute", "evaluation", "saving", "after"});
constexpr auto kEdges = std::to_array<Name>({"before", "after", "end"});
constexpr auto kConfidences = std::to_array<Name>({"exact", "upper_bound", "approximate"});
constexpr auto kCategories =
    std::to_array<Name>({"parameters", "buffers", "gradients", "optimizer", "constants", "inputs", "activations",
                         "temporaries", "workspaces", "kv_cache", "shards", "gathered", "buckets", "copies", "loaded"});

/// `edge` goes before the phase.
std::string describe_place(const Place& place, std::string_view edge) {
  if (place.phase == Phase::kAfter) return fmt::format("{}work after step {}", edge, place.step);
  std::string text = fmt::format("step {}, ", place.step);
  if (place.micro_batch > 0 && place.phase != Phase::kOptimizer) {
    text += fmt::format("{} {}, ", place.phase == Phase::kEvaluation ? "pass" : "micro-batch", place.micro_batch);
  }
  text += fmt::format("{}{}", edge, name_of(place.phase));
  if (place.module) text += " of " + module_label(*place.module);
  if (place.call > 0) text += fmt::format(" (call {})", place.call);
  return text;
}

}  // namespace

std::span<const Name> names_of(Phase /*phase*/) { return kPhases; }
std::span<const Name> names_of(Edge /*edge*/) { return kEdges; }
std::span<const Name> names_of(Confidence /*confidence*/) { return kConfidences; }
std::span<const Name> names_of(Category /*category*/) { return kCategories; }

std::string module_label(std::string_view path) { return std::string(path.empty() ? "(model)" : path); }

std::string owner_label(const std::optional<std::string>& path) { return path ? module_label(*path) : "(no module)"; }

std::string describe(const Place& place) { return place.phase == Phase::kLoad ? "loading" : describe_place(place, ""); }

std::string describe(const Place& place, Edge edge) {
  if (place.phase == Phase::kLoad) return "end of loading";
  return describe_place(place, fmt::format("{} ", edge == Edge::kEnd ? "end of" : name_of(edge)));
}

std::string describe(const Seat& seat) {
  std::string rank = fmt::format("rank {} of {}", seat.rank, seat.world_size);
  if (!seat.card) return rank;
  return fmt::format("cuda:{}{}", *seat.card, seat.world_size > 1 ? " of " + rank : "");
}

std::vector<std::string> describe_in_short(std::span<const Assumption> assumptions) {
  constexpr std::size_t kMostShown = 5;
  constexpr std::size_t kMostPlaces = 3;
  std::vector<std::vector<Assumption>> kinds;
  for (const Assumption& assumption : assumptions) {
    const auto kind = std::ranges::find(kinds, assumption.text, [](const auto& each) { return each.front().text; });
    (kind != kinds.end() ? *kind : kinds.emplace_back()).push_back(assumption);
  }
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.front().confidence; });
  std::vector<std::string> lines;
  for (std::vector<Assumption>& kind : kinds) {
    std::string places;
    for (const Assumption& each : std::span(kind).subspan(1, std::min(kind.size(), kMostPlaces) - 1))
      places += (places.empty() ? "" : ", ") + (each.source.empty() ? owner_label(each.module) : each.source);
    if (kind.size() > kMostPlaces) places += fmt::format(" and {} more", kind.size() - kMostPlaces);
    lines.push_back(describe(kind.front()) + (places.empty() ? "" : " (also at " + places + ')'));
  }
  if (lines.size() <= kMostShown) return lines;
  lines.resize(kMostShown);
  lines.back() += fmt::format(". The JSON has {} more of other kinds", kinds.size() - kMostShown);
  return lines;
}

std::string describe_steps(const Course& course) {
  const auto run = static_cast<std::size_t>(course.steps_run);
  if (course.is_length_unknown) return fmt::format("{} of an unknown number of optimizer steps", run);
  if (course.steps_skipped == 0) return count_of(run, "optimizer step");
  return fmt::format("{} of {} optimizer steps", run, course.steps_run + course.steps_skipped);
}

Assumption doubt_of_shortening(const Course& course) {
  std::string what = describe_steps(course) + " ran";
  if (course.steps_skipped == 0 && (!course.is_length_unknown || course.steps_run == 0)) {
    what = course.batches_skipped > 0 ? fmt::format("{} batches were skipped", course.batches_skipped)
                                      : "turns of a loop were skipped";
  }
  return {.text = what +
                  ", and the others may take more. Give --steps all to run them, or --assume-steady if they are "
                  "like those that ran"};
}

void add_once(std::vector<Assumption>& assumptions, const Assumption& assumption) {
  const auto is_same = [&](const Assumption& made) {
    return made.text == assumption.text && made.source == assumption.source;
  };
  if (std::ranges::none_of(assumptions, is_same)) assumptions.push_back(assumption);
}

std::string describe(const Assumption& assumption) {
  if (!assumption.module)
    return assumption.source.empty() ? assumption.text : assumption.source + ": " + assumption.text;
  const std::string source = assumption.source.empty() ? "" : fmt::format(" ({})", assumption.source);
  return fmt::format("{}{}: {}", module_label(*assumption.module), source, assumption.text);
}

}  // namespace memcast
