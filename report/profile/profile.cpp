#include "report/profile/profile.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>

namespace memcast {
namespace {

using Name = std::string_view;

constexpr auto kKinds = std::to_array<Name>({"predicted", "measured", "samples", "snapshot"});
constexpr auto kCauses = std::to_array<Name>(
    {"loaded", "exception", "garbage", "kept_results", "no_backward", "earlier_models", "copy_of_weights", "attention",
     "logits", "optimizer_temporaries", "kv_cache", "unusual_batch", "large_result", "unused", "category"});

template <class Owner>
std::vector<Share<Owner>> shares(const Profile& profile, const std::function<Owner(const LiveTensor&)>& owner_of) {
  std::map<Owner, Bytes> totals;
  for (const LiveTensor& tensor : profile.alive_at_peak) totals[owner_of(tensor)] += tensor.bytes;
  std::vector<Share<Owner>> sorted;
  sorted.reserve(totals.size());
  for (const auto& [key, bytes] : totals) sorted.push_back({key, bytes});
  std::ranges::stable_sort(sorted, std::greater(), &Share<Owner>::bytes);
  return sorted;
}

}  // namespace

std::span<const Name> names_of(Kind /*kind*/) { return kKinds; }
std::span<const Name> names_of(Cause /*cause*/) { return kCauses; }

std::string Profile::origin() const {
  if (!measurement) return std::string(name_of(kind));
  return measurement->device.is_null_gpu ? "null GPU" : "real card";
}

int Profile::shown_step() const {
  if ((!setup.command.empty() || kind == Kind::kSnapshot) && peak.place.step > 0) return peak.place.step;
  return curve.empty() ? 0 : curve.back().place.step;
}

Confidence Profile::confidence() const {
  Confidence worst = Confidence::kExact;
  for (const Assumption& assumption : assumptions) worst = std::max(worst, assumption.confidence);
  return worst;
}

std::string describe(const SourceLines& lines) {
  if (lines.is_backward) return "(made in backward)";
  if (lines.source.empty()) return "(no line)";
  return lines.library_source.empty() ? lines.source : lines.source + " (" + lines.library_source + ')';
}

std::vector<Share<Category>> peak_by_category(const Profile& profile) {
  return shares<Category>(profile, &LiveTensor::category);
}

std::vector<ModuleShare> peak_by_module(const Profile& profile) {
  return shares<std::optional<std::string>>(profile, &LiveTensor::module);
}

std::vector<Share<SourceLines>> peak_by_line(const Profile& profile) {
  return shares<SourceLines>(profile, [](const LiveTensor& tensor) {
    return tensor.phase == Phase::kBackward ? SourceLines{.is_backward = true}
                                            : SourceLines{tensor.source, tensor.library_source};
  });
}

}  // namespace memcast
