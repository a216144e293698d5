#include "report/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>

namespace memcast {
namespace {

template <class Enum, class... Names>
std::string_view pick(Enum value, Names... names) {
  return std::array{std::string_view(names)...}.at(static_cast<std::size_t>(value));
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

std::string_view name_of(Phase phase) { return pick(phase, "load", "forward", "backward", "optimizer"); }
std::string_view name_of(Edge edge) { return pick(edge, "before", "after", "end"); }
std::string_view name_of(Confidence confidence) { return pick(confidence, "exact", "upper_bound", "approximate"); }

std::string_view name_of(Category category) {
  return pick(category, "parameters", "buffers", "gradients", "optimizer", "constants", "inputs", "activations",
              "temporaries", "workspaces");
}

std::string module_label(std::string_view path) { return std::string(path.empty() ? "(model)" : path); }

std::string describe(const Place& place) {
  if (place.phase == Phase::kLoad) return "loading";
  std::string text = fmt::format("step {}, {}", place.step, name_of(place.phase));
  if (place.module) text += " of " + module_label(*place.module);
  if (place.call > 0) text += fmt::format(" (call {})", place.call);
  return text;
}

Confidence Profile::confidence() const {
  Confidence worst = Confidence::kExact;
  for (const Assumption& assumption : assumptions) worst = std::max(worst, assumption.confidence);
  return worst;
}

std::vector<Share<Category>> peak_by_category(const Profile& profile) { return shares(profile, &LiveTensor::category); }

std::vector<Share<std::optional<std::string>>> peak_by_module(const Profile& profile) {
  return shares(profile, &LiveTensor::module);
}

}  // namespace memcast
