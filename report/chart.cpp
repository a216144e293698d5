#include "report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <span>

namespace memcast {
namespace {

// By category. They keep their contrast on light and dark, and model data is the cool half.
constexpr std::array kColours{"#4477aa", "#7fb3d5", "#2a9d8f", "#8e7cc3", "#999933", "#bb8866", "#ee9944",
                              "#dd5566", "#8899aa", "#b5509c", "#335588", "#66bbcc", "#77aa55"};
constexpr const char* kInk = "currentColor";

const char* colour_of(Category category) { return kColours.at(static_cast<std::size_t>(category)); }

template <class Points, class Figure>
std::vector<Bytes> column(const Points& points, Figure figure) {
  std::vector<Bytes> values(points.size());
  std::ranges::transform(points, values.begin(), figure);
  return values;
}

void add_point(Chart& chart, const CurvePoint& point) {
  const Place& place = point.place;
  // Recomputations are part of backward. Bands of their own would leave no room for any label.
  const Phase phase = place.phase == Phase::kRecompute ? Phase::kBackward : place.phase;
  const std::string label = phase == Phase::kLoad ? "load" : fmt::format("{} {}", name_of(phase), place.step);
  if (chart.bands.empty() || chart.bands.back().label != label) {
    const bool is_shaded = phase == Phase::kForward && (chart.bands.empty() || !chart.bands.back().is_shaded);
    chart.bands.push_back({.label = label, .first = chart.points.size(), .is_shaded = is_shaded});
  }
  chart.points.push_back(describe(point));
  chart.bands.back().end = chart.points.size();
}

void name_samples(Chart& chart, std::size_t count) {
  while (chart.points.size() < count) chart.points.push_back(fmt::format("sample {}", chart.points.size() + 1));
}

void mark_peak(Chart& chart, std::span<const Bytes> values) {
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index] > chart.peak) std::tie(chart.peak_point, chart.peak) = std::pair(index, values[index]);
  }
}

std::vector<Chart::Series> layers_of(const Profile& profile) {
  std::vector<Chart::Series> layers;
  for (std::size_t index = 0; index < kColours.size(); ++index) {
    auto values = column(profile.curve, [&](const CurvePoint& point) { return point.by_category.at(index); });
    if (std::ranges::any_of(values, std::identity())) {
      layers.push_back({std::string(names_of(Category())[index]), kColours.at(index), std::move(values)});
    }
  }
  if (!layers.empty()) return layers;
  if (profile.kind == Kind::kSamples) {
    return {{"allocated", colour_of(Category::kActivations), column(profile.curve, &CurvePoint::peak_allocated)}};
  }
  return {{"model data", colour_of(Category::kParameters), column(profile.curve, &CurvePoint::model)},
          {"non-model data", colour_of(Category::kActivations), column(profile.curve, &CurvePoint::non_model)}};
}

/// The curve's peaks, drawn out to `count` points. It has no more than that, so none is lost.
std::vector<Bytes> stretched(const Profile& profile, std::size_t count) {
  std::vector<Bytes> values(count);
  for (std::size_t index = 0; index < count && !profile.curve.empty(); ++index) {
    values[index] = profile.curve[index * profile.curve.size() / count].peak_allocated;
  }
  return values;
}

}  // namespace

Chart chart_of(const Profile& profile) {
  Chart chart{.title = fmt::format("{} ({})", verdict_of(profile).headline, profile.origin()),
              .layers = layers_of(profile)};
  mark_peak(chart, column(profile.curve, &CurvePoint::peak_allocated));
  for (const CurvePoint& point : profile.curve) {
    // A clock that was set back must not fold the picture.
    if (point.seconds) {
      chart.seconds.push_back(std::max(*point.seconds, chart.seconds.empty() ? 0 : chart.seconds.back()));
    }
  }
  if (chart.seconds.size() != profile.curve.size()) chart.seconds.clear();
  if (profile.kind == Kind::kSamples) {
    name_samples(chart, profile.curve.size());
    return chart;
  }
  for (const CurvePoint& point : profile.curve) add_point(chart, point);
  chart.lines = {{"reserved", kInk, column(profile.curve, &CurvePoint::peak_reserved)}};
  if (profile.setup.usable_bytes > 0) chart.capacity = profile.setup.usable_bytes;
  return chart;
}

Chart chart_of(const Comparison& comparison) {
  Chart chart{.title = verdict_of(comparison).headline};
  std::vector<Bytes> a = column(comparison.curve, [](const AlignedPoint& point) { return point.allocated.a; });
  std::vector<Bytes> b = column(comparison.curve, [](const AlignedPoint& point) { return point.allocated.b; });
  for (const AlignedPoint& aligned : comparison.curve) add_point(chart, aligned.point);
  if (comparison.curve.empty()) {  // Samples have no boundaries to align by, so both curves fill the width.
    name_samples(chart, std::max(comparison.a.curve.size(), comparison.b.curve.size()));
    a = stretched(comparison.a, chart.points.size());
    b = stretched(comparison.b, chart.points.size());
  }
  mark_peak(chart, a);
  mark_peak(chart, b);
  chart.difference.resize(a.size());
  std::ranges::transform(b, a, chart.difference.begin(), std::minus());
  const auto label = [](char side, const Profile& profile) {
    return fmt::format("{}: {} ({})", side, profile.setup.model, profile.origin());
  };
  chart.lines = {{label('A', comparison.a), colour_of(Category::kParameters), std::move(a)},
                 {label('B', comparison.b), colour_of(Category::kActivations), std::move(b), true}};
  return chart;
}

}  // namespace memcast
