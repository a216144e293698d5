#include "report/comparison.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <ranges>
#include <tuple>
#include <utility>

#include "report/module_rises.h"
#include "report/text/changes.h"

namespace memcast {
namespace {

double share_of(Bytes part, Bytes whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<Bytes>(whole, 1));
}

/// A stored prediction may have an allowance in place of cuDNN's workspaces, which a real card's figure holds.
Difference allow_for_cudnn(const Comparison& sides, Difference difference, Bytes allowance_a, Bytes allowance_b) {
  const auto is_real = [](const Profile& side) {
    return side.kind != Kind::kPredicted && !(side.measurement && side.measurement->device.is_null_gpu);
  };
  difference.allowed =
      std::clamp(difference.bytes(), is_real(sides.a) ? -allowance_b : 0, is_real(sides.b) ? allowance_a : 0);
  return difference;
}

/// A measurement that ran out of memory has only the peaks until then.
bool was_cut_short(const Profile& profile) { return profile.kind != Kind::kPredicted && !profile.fits(); }

bool has_boundaries(const Profile& profile) {
  return profile.kind == Kind::kPredicted || profile.kind == Kind::kMeasured;
}

/// A snapshot does not tell which of the user's folders are packages, so beside one a file has only its name.
std::vector<Share<SourceLines>> lines_to_compare(Profile side, const Comparison& sides) {
  const bool has_snapshot = sides.a.kind == Kind::kSnapshot || sides.b.kind == Kind::kSnapshot;
  for (LiveTensor& tensor : side.alive_at_peak) {
    if (has_snapshot) tensor.source.erase(0, tensor.source.rfind('/') + 1);
  }
  return peak_by_line(side);
}

void compare_peak_contents(Comparison& sides) {
  const auto has_lines = [](const Profile& side) {
    return std::ranges::any_of(side.alive_at_peak,
                               [](const LiveTensor& each) { return each.phase && !each.source.empty(); });
  };
  // A snapshot's categories are inferred, and would differ for that alone.
  if ((sides.a.kind == Kind::kSnapshot) == (sides.b.kind == Kind::kSnapshot))
    sides.categories = changes_between(peak_by_category(sides.a), peak_by_category(sides.b));
  if (has_lines(sides.a) && has_lines(sides.b)) {
    sides.lines = changes_between(lines_to_compare({.alive_at_peak = sides.a.alive_at_peak}, sides),
                                  lines_to_compare({.alive_at_peak = sides.b.alive_at_peak}, sides));
  }
  // What a run had not made by the time that it failed is no difference.
  if (was_cut_short(sides.a) == was_cut_short(sides.b)) return;
  std::erase_if(sides.lines, [&](const auto& change) { return (change.bytes < 0) == was_cut_short(sides.b); });
}

std::vector<PeakDifference> compare_peaks(const Comparison& sides) {
  std::vector<PeakDifference> peaks;
  const auto add = [&](const char* name, Bytes Peak::* figure) {
    const Peak& a = sides.a.peak;
    const Peak& b = sides.b.peak;
    peaks.push_back({name, allow_for_cudnn(sides, {a.*figure, b.*figure}, a.cudnn_allowance, b.cudnn_allowance)});
  };
  if (const auto &a = sides.a.serving, &b = sides.b.serving; a && b) {
    for (const auto& [name, part] : kServingParts | std::views::reverse)
      peaks.push_back({std::string(name), {*a.*part, *b.*part}});
    // Another dtype or more cards give other tokens for the same bytes.
    peaks.front().difference.b = static_cast<Bytes>(std::min(
        share_of(b->kv_tokens, a->kv_tokens) * static_cast<double>(a->cache), static_cast<double>(kMostBytes)));
    peaks.front().name = "cache, by its tokens";
    return peaks;
  }
  add("allocated", &Peak::allocated);
  if (sides.a.kind != Kind::kSamples && sides.b.kind != Kind::kSamples) {
    add("active", &Peak::active);
    add("reserved", &Peak::reserved);
  }
  return peaks;
}

/// A snapshot has no boundaries to align. Two runs that fail alike have as much allocated then, and ask for as much.
std::vector<PeakDifference> compare_failures(const Comparison& sides) {
  const auto& a = sides.a.out_of_memory;
  const auto& b = sides.b.out_of_memory;
  if (!a || !b || (has_boundaries(sides.a) && has_boundaries(sides.b))) return {};
  return {{"allocated", {a->allocated, b->allocated}}, {"requested", {a->requested, b->requested}}};
}

auto key_of(const CurvePoint& point) {
  const Place& place = point.place;
  return std::tie(place.step, place.micro_batch, place.phase, place.module, place.call, point.edge);
}

/// The last point, with the peaks of all.
CurvePoint merge(std::span<const CurvePoint> points) {
  CurvePoint merged = points.back();
  Bytes with_cudnn = 0;
  for (const CurvePoint& point : points) {
    merged.peak_allocated = std::max(merged.peak_allocated, point.peak_allocated);
    with_cudnn = std::max(with_cudnn, point.peak_allocated + point.cudnn_allowance);
  }
  merged.cudnn_allowance = with_cudnn - merged.peak_allocated;
  return merged;
}

std::vector<AlignedPoint> align_curves(const Comparison& sides) {
  const std::span curve_a(sides.a.curve);
  const std::span curve_b(sides.b.curve);
  // Backward can come to a call more than once, so a key may have several places.
  std::map<decltype(key_of(curve_b[0])), std::vector<std::size_t>> places_in_b;
  for (std::size_t index = 0; index < curve_b.size(); ++index) places_in_b[key_of(curve_b[index])].push_back(index);

  std::vector<AlignedPoint> aligned;
  std::size_t next_a = 0;
  std::size_t next_b = 0;
  for (std::size_t index = 0; index < curve_a.size(); ++index) {
    const std::vector<std::size_t>& places = places_in_b[key_of(curve_a[index])];
    const auto match = std::ranges::lower_bound(places, next_b);
    if (match == places.end()) continue;
    const CurvePoint a = merge(curve_a.first(index + 1).subspan(std::exchange(next_a, index + 1)));
    const CurvePoint b = merge(curve_b.first(*match + 1).subspan(std::exchange(next_b, *match + 1)));
    aligned.push_back(
        {a, allow_for_cudnn(sides, {a.peak_allocated, b.peak_allocated}, a.cudnn_allowance, b.cudnn_allowance),
         allow_for_cudnn(sides, {a.non_model(), b.non_model()}, a.cudnn_allowance, b.cudnn_allowance)});
  }
  return aligned;
}

void judge_curve(Comparison& comparison) {
  double worst = 0;
  for (std::size_t index = 0; index < comparison.curve.size(); ++index) {
    const AlignedPoint& point = comparison.curve[index];
    const double error = std::abs(point.allocated.error_beyond_allowance());
    comparison.mean_error += error / static_cast<double>(comparison.curve.size());
    if (error > worst) {
      worst = error;
      comparison.worst = index;
    }
    if (!comparison.first_divergence && error > comparison.tolerance) comparison.first_divergence = index;
    // Other weights make every point differ. This tells where the work itself first does.
    if (comparison.first_divergence && !comparison.first_non_model_divergence &&
        std::abs(point.non_model.error_beyond_allowance()) > comparison.tolerance) {
      comparison.first_non_model_divergence = index;
    }
  }
}

std::vector<ModuleDifference> compare_modules(const Comparison& sides) {
  if (sides.curve.empty()) return {};
  const int step = sides.curve.back().point.place.step;
  const auto rises_a = module_rises(sides.a, step);
  const auto rises_b = module_rises(sides.b, step);
  // Otherwise a module can be missing from a curve and still be in the model.
  const bool have_all_modules = sides.a.setup.boundaries == sides.b.setup.boundaries &&
                                sides.a.setup.runtime == sides.b.setup.runtime && !was_cut_short(sides.a) &&
                                !was_cut_short(sides.b);
  std::map<std::optional<std::string>, ModuleDifference> rows;
  for (const auto& [module, rise] : rises_a) {
    if (have_all_modules || rises_b.contains(module)) rows[module].rise.a = rise;
    if (have_all_modules && !rises_b.contains(module)) rows[module].presence = ModuleDifference::Presence::kRemoved;
  }
  for (const auto& [module, rise] : rises_b) {
    if (have_all_modules || rises_a.contains(module)) rows[module].rise.b = rise;
    if (have_all_modules && !rises_a.contains(module)) rows[module].presence = ModuleDifference::Presence::kAdded;
  }
  if (sides.knows_peak_contents()) {
    for (const auto& [module, bytes] : peak_by_module(sides.a)) rows[module].at_peak.a = bytes;
    for (const auto& [module, bytes] : peak_by_module(sides.b)) rows[module].at_peak.b = bytes;
  }

  const auto weight = [](const ModuleDifference& row) {
    return std::max(std::abs(row.at_peak.bytes()), std::abs(row.rise.bytes()));
  };
  std::vector<ModuleDifference> differing;
  for (auto& [module, row] : rows) {
    row.module = module;
    if (weight(row) > 0 || row.presence != ModuleDifference::Presence::kBoth) differing.push_back(row);
  }
  std::ranges::stable_sort(differing, std::greater(), weight);
  return differing;
}

bool peaks_agree(const Comparison& comparison) {
  return std::ranges::all_of(comparison.peaks, [&](const PeakDifference& peak) {
    return std::abs(peak.difference.error_beyond_allowance()) <= comparison.tolerance;
  });
}

}  // namespace

double Difference::error() const { return share_of(bytes(), a); }
double Difference::error_beyond_allowance() const { return share_of(bytes() - allowed, a); }

Comparison compare(Profile a, Profile b, double tolerance) {
  Comparison comparison{.a = std::move(a), .b = std::move(b), .tolerance = tolerance};
  comparison.is_cut_short = was_cut_short(comparison.a) || was_cut_short(comparison.b);
  comparison.peaks = comparison.is_cut_short ? compare_failures(comparison) : compare_peaks(comparison);
  if (comparison.knows_peak_contents()) compare_peak_contents(comparison);
  if (has_boundaries(comparison.a) && has_boundaries(comparison.b)) {
    comparison.setup_changes = changes_between(comparison.a.setup, comparison.b.setup);
    comparison.curve = align_curves(comparison);
    judge_curve(comparison);
    comparison.modules = compare_modules(comparison);
  }
  comparison.passed =
      comparison.a.fits() == comparison.b.fits() && peaks_agree(comparison) && !comparison.first_divergence;
  return comparison;
}

}  // namespace memcast
