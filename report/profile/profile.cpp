#include "report/profile/profile.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>

namespace memcast {
namespace {

using Name = std::string_view;

constexpr auto kKinds = std::to_array<Name>({"predicted", "measured", "samples"});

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
