#include "report/profile.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <set>

#include "support/text.h"

namespace memcast {
namespace {

using Name = std::string_view;

constexpr auto kKinds = std::to_array<Name>({"predicted", "measured", "samples"});
constexpr auto kPhases = std::to_array<Name>({"load", "forward", "backward", "optimizer", "recompute"});
constexpr auto kEdges = std::to_array<Name>({"before", "after", "end"});
constexpr auto kConfidences = std::to_array<Name>({"exact", "upper_bound", "approximate"});
constexpr auto kCategories = std::to_array<Name>({"parameters", "buffers", "gradients", "optimizer", "constants",
                                                  "inputs", "activations", "temporaries", "workspaces"});

std::string describe_arguments(const Setup& setup) {
  std::vector<std::string> parts;
  parts.reserve(setup.inputs.size() + setup.arguments.size());
  for (const Input& input : setup.inputs) parts.push_back(describe(input));
  for (const PlainArgument& argument : setup.arguments) {
    if (!argument.is_default) parts.push_back(argument.name + " = " + argument.value);  // Defaults are the model's.
  }
  std::ranges::sort(parts);  // A dict's keys may come in any order.
  return fmt::to_string(fmt::join(parts, ", "));
}

auto on_or_off(bool Setup::* flag) {
  return [flag](const Setup& setup) { return setup.*flag ? "on" : "off"; };
}

auto listed(std::vector<std::string> Setup::* patterns) {
  return [patterns](const Setup& setup) {
    const std::set sorted((setup.*patterns).begin(), (setup.*patterns).end());
    return sorted.empty() ? "not given" : fmt::to_string(fmt::join(sorted, ","));
  };
}

/// `edge` goes before the phase.
std::string describe_place(const Place& place, std::string_view edge) {
  std::string text = fmt::format("step {}, ", place.step);
  if (place.micro_batch > 0 && place.phase != Phase::kOptimizer) {
    text += fmt::format("micro-batch {}, ", place.micro_batch);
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

std::string describe(const Input& input) {
  return fmt::format("{} = {}{}", input.name, format_tensor(input.shape, input.dtype),
                     input.fill ? fmt::format(" filled with {}", *input.fill) : "");
}

std::vector<SetupChange> changes_between(const Setup& before, const Setup& after) {
  std::vector<SetupChange> changes;
  const auto check = [&](const char* what, const auto& text_of) {
    SetupChange change{what, std::invoke(text_of, before), std::invoke(text_of, after)};
    if (change.before != change.after) changes.push_back(std::move(change));
  };
  check("method", &Setup::method);
  check("inputs", describe_arguments);
  check("gpu", &Setup::gpu);
  check("torch", &Setup::torch);
  check("runtime", &Setup::runtime);
  check("mode", &Setup::mode);
  check("optimizer", &Setup::optimizer);
  check("dtype", [](const Setup& setup) { return setup.dtype.value_or("as saved"); });
  check("autocast", [](const Setup& setup) { return setup.autocast.value_or("off"); });
  // How long a job takes to settle is no choice of the user's.
  const auto steps_asked = [](const Setup& setup) { return setup.steps_given ? setup.steps : kUsualSteps; };
  if (before.steps != after.steps && steps_asked(before) != steps_asked(after)) {
    check("steps",
          [](const Setup& setup) { return setup.steps_given ? std::to_string(setup.steps) : "until settled"; });
  }
  check("accumulate", [](const Setup& setup) { return std::to_string(setup.accumulate); });
  check("loss", &Setup::loss);
  check("loss of all outputs", on_or_off(&Setup::loss_of_all_outputs));
  check("keep output", on_or_off(&Setup::keep_output));
  check("cudnn", [](const Setup& setup) { return setup.cudnn.value_or("PyTorch's own"); });
  check("optimizer in backward", on_or_off(&Setup::optimizer_in_backward));
  check("clip gradients", on_or_off(&Setup::clip_gradients));
  check("keep gradients", on_or_off(&Setup::keep_gradients));
  check("channels last", on_or_off(&Setup::channels_last));
  check("checkpoint", listed(&Setup::checkpoint));
  check("freeze", listed(&Setup::freeze));
  check("train only", listed(&Setup::train_only));
  check("attention", [](const Setup& setup) { return setup.attention.value_or("CUDA's choice"); });
  check("allocator", [](const Setup& setup) { return setup.allocator.value_or("defaults"); });
  check("usable memory",
        [](const Setup& setup) { return setup.usable_given ? fmt::format("{} bytes", setup.memory()) : "the card's"; });
  return changes;
}

std::string module_label(std::string_view path) { return std::string(path.empty() ? "(model)" : path); }

std::string owner_label(const std::optional<std::string>& path) { return path ? module_label(*path) : "(no module)"; }

std::string describe(const Place& place) { return place.phase == Phase::kLoad ? "loading" : describe_place(place, ""); }

std::string describe(const CurvePoint& point) {
  if (point.place.phase == Phase::kLoad) return "end of loading";
  return describe_place(point.place, fmt::format("{} ", point.edge == Edge::kEnd ? "end of" : name_of(point.edge)));
}

std::string Profile::origin() const {
  if (!measurement) return std::string(name_of(kind));
  return measurement->device.is_null_gpu ? "null GPU" : "real card";
}

Confidence Profile::confidence() const {
  Confidence worst = Confidence::kExact;
  for (const Assumption& assumption : assumptions) worst = std::max(worst, assumption.confidence);
  return worst;
}

std::vector<Share<Category>> peak_by_category(const Profile& profile) { return shares(profile, &LiveTensor::category); }

std::vector<ModuleShare> peak_by_module(const Profile& profile) { return shares(profile, &LiveTensor::module); }

}  // namespace memcast
