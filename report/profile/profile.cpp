#include "report/profile/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>

namespace memcast {
namespace {

using Name = std::string_view;

constexpr auto kKinds = std::to_array<Name>({"predicted", "measured", "samples"});
constexpr auto kPhases =
    std::to_array<Name>({"load", "forward", "backward", "optimizer", "recompute", "evaluation", "saving"});
constexpr auto kEdges = std::to_array<Name>({"before", "after", "end"});
constexpr auto kConfidences = std::to_array<Name>({"exact", "upper_bound", "approximate"});
constexpr auto kCategories =
    std::to_array<Name>({"parameters", "buffers", "gradients", "optimizer", "constants", "inputs", "activations",
                         "temporaries", "workspaces", "kv_cache", "shards", "gathered", "buckets"});

/// `edge` goes before the phase.
std::string describe_place(const Place& place, std::string_view edge) {
  std::string text = fmt::format("step {}, ", place.step);
  if (place.micro_batch > 0 && place.phase != Phase::kOptimizer) {
    text += fmt::format("{} {}, ", place.phase == Phase::kEvaluation ? "pass" : "micro-batch", place.micro_batch);
  }
  text += fmt::format("{}{}", edge, name_of(place.phase));
  if (place.module) text += " of " + module_label(*place.module);
  if (place.call > 0) text += fmt::format(" (call {})", place.call);
  return text;
}

template <class Owner>
std::vector<Share<Owner>> shares(const Profile& profile, Owner LiveTensor::* owner) {
  std::map<Owner, Bytes> totals;
  for (const LiveTensor& tensor : profile.alive_at_peak) totals[tensor.*owner] += tensor.bytes;
  std::vector<Share<Owner>> sorted;
  sorted.reserve(totals.size());
  for (const auto& [key, bytes] : totals) sorted.push_back({key, bytes});
  std::ranges::stable_sort(sorted, std::greater(), &Share<Owner>::bytes);
  return sorted;
}

}  // namespace

std::span<const Name> names_of(Kind /*kind*/) { return kKinds; }
std::span<const Name> names_of(Phase /*phase*/) { return kPhases; }
std::span<const Name> names_of(Edge /*edge*/) { return kEdges; }
std::span<const Name> names_of(Confidence /*confidence*/) { return kConfidences; }
std::span<const Name> names_of(Category /*category*/) { return kCategories; }

std::string module_label(std::string_view path) { return std::string(path.empty() ? "(model)" : path); }

std::string owner_label(const std::optional<std::string>& path) { return path ? module_label(*path) : "(no module)"; }

std::string describe(const Place& place) { return place.phase == Phase::kLoad ? "loading" : describe_place(place, ""); }

std::string describe(const CurvePoint& point) {
  if (point.place.phase == Phase::kLoad) return "end of loading";
  return describe_place(point.place, fmt::format("{} ", point.edge == Edge::kEnd ? "end of" : name_of(point.edge)));
}

std::string describe(const Seat& seat) {
  std::string rank = fmt::format("rank {} of {}", seat.rank, seat.world_size);
  if (!seat.card) return rank;
  return fmt::format("cuda:{}{}", *seat.card, seat.world_size > 1 ? " of " + rank : "");
}

void add_once(std::vector<Assumption>& assumptions, const Assumption& assumption) {
  const auto is_same = [&](const Assumption& made) {
    return made.text == assumption.text && made.source == assumption.source;
  };
  if (std::ranges::none_of(assumptions, is_same)) assumptions.push_back(assumption);
}

std::string Profile::origin() const {
  if (!measurement) return std::string(name_of(kind));
  return measurement->device.is_null_gpu ? "null GPU" : "real card";
}

int Profile::shown_step() const {
  if (!setup.command.empty() && peak.place.step > 0) return peak.place.step;
  return curve.empty() ? 0 : curve.back().place.step;
}

Confidence Profile::confidence() const {
  Confidence worst = Confidence::kExact;
  for (const Assumption& assumption : assumptions) worst = std::max(worst, assumption.confidence);
  return worst;
}

std::vector<Share<Category>> peak_by_category(const Profile& profile) { return shares(profile, &LiveTensor::category); }

std::vector<ModuleShare> peak_by_module(const Profile& profile) { return shares(profile, &LiveTensor::module); }

}  // namespace memcast
