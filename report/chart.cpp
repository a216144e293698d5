#include "report/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <iterator>
#include <span>
#include <utility>

namespace memcast {
namespace {

// By category. They keep their contrast on light and dark, and model data is the cool half.
constexpr std::array kColours{"#4477aa", "#7fb3d5", "#2a9d8f", "#8e7cc3", "#999933", "#bb8866", "#ee9944", "#dd5566",
                              "#8899aa", "#b5509c", "#335588", "#66bbcc", "#77aa55", "#aa7744", "#cc6699"};
constexpr const char* kInk = "currentColor";
constexpr const char* kLoad = "load";

template <class Points, class Figure>
std::vector<Bytes> column(const Points& points, Figure figure) {
  std::vector<Bytes> values(points.size());
  std::ranges::transform(points, values.begin(), figure);
  return values;
}

/// Recomputations are part of backward. Bands of their own would leave no room for any label.
Phase shown_phase(const Place& place) { return place.phase == Phase::kRecompute ? Phase::kBackward : place.phase; }

void add_point(Chart& chart, const CurvePoint& point) {
  const Place& place = point.place;
  const Phase phase = shown_phase(place);
  const std::string label = phase == Phase::kLoad ? kLoad : fmt::format("{} {}", name_of(phase), place.step);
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

/// A round figure a little below the curve, if the curve keeps to the top third of the picture. Loading does not count,
/// nor do the few points at which a script lets go of its model.
void set_floor(Chart& chart, std::vector<Bytes> lows) {
  constexpr std::ptrdiff_t kPointsPerStray = 50;
  if (!chart.bands.empty() && chart.bands.front().label == kLoad)
    lows.erase(lows.begin(), lows.begin() + static_cast<std::ptrdiff_t>(chart.bands.front().end));
  if (lows.empty()) return;
  const auto low = lows.begin() + (std::ssize(lows) / kPointsPerStray);
  std::ranges::nth_element(lows, low);
  if (*low <= 0 || *low >= chart.peak || chart.peak - *low > chart.peak / 3) return;
  const auto unit = static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>((chart.peak - *low) / 8)));
  chart.floor = (*low - (unit / 2)) / unit * unit;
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

/// The highest point of each phase. Loading counts with the first, since a snapshot may start at any time within it.
std::vector<CurvePoint> peaks_of_phases(const Profile& profile) {
  std::vector<CurvePoint> peaks;
  Bytes loading = 0;
  for (const CurvePoint& point : profile.curve) {
    const Phase phase = shown_phase(point.place);
    if (phase == Phase::kLoad) {
      loading = std::max(loading, point.peak_allocated);
      continue;
    }
    if (peaks.empty() || peaks.back().place.step != point.place.step || peaks.back().place.phase != phase)
      peaks.push_back({.place = {.step = point.place.step, .phase = phase}});
    peaks.back().peak_allocated =
        std::max({peaks.back().peak_allocated, point.peak_allocated, std::exchange(loading, 0)});
  }
  return peaks;
}

/// For curves with no boundaries in common. A snapshot may still have the other's phases. Failing that, both fill the
/// width. Returns whether their difference means anything.
bool lay_side_by_side(const Comparison& comparison, Chart& chart, std::vector<Bytes>& a, std::vector<Bytes>& b) {
  const std::vector<CurvePoint> of_a = peaks_of_phases(comparison.a);
  const std::vector<CurvePoint> of_b = peaks_of_phases(comparison.b);
  const auto phase_of = [](const CurvePoint& point) { return std::pair(point.place.step, point.place.phase); };
  if (!of_a.empty() && std::ranges::equal(of_a, of_b, {}, phase_of, phase_of)) {
    for (const CurvePoint& point : of_a) {
      add_point(chart, point);
      chart.points.back() = "the peak of " + describe(point.place);
    }
    a = column(of_a, &CurvePoint::peak_allocated);
    b = column(of_b, &CurvePoint::peak_allocated);
    return true;
  }
  name_samples(chart, std::max(comparison.a.curve.size(), comparison.b.curve.size()));
  a = stretched(comparison.a, chart.points.size());
  b = stretched(comparison.b, chart.points.size());
  return comparison.a.kind != Kind::kSnapshot && comparison.b.kind != Kind::kSnapshot;
}

}  // namespace

const char* colour_of(Category category) { return kColours.at(static_cast<std::size_t>(category)); }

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
  set_floor(chart, column(profile.curve, &CurvePoint::peak_allocated));
  chart.lines = {{"reserved", kInk, column(profile.curve, &CurvePoint::peak_reserved)}};
  if (profile.setup.usable_bytes > 0) chart.capacity = profile.setup.usable_bytes;
  return chart;
}

Chart chart_of(const Comparison& comparison) {
  Chart chart{.title = verdict_of(comparison).headline};
  std::vector<Bytes> a = column(comparison.curve, [](const AlignedPoint& point) { return point.allocated.a; });
  std::vector<Bytes> b = column(comparison.curve, [](const AlignedPoint& point) { return point.allocated.b; });
  for (const AlignedPoint& aligned : comparison.curve) add_point(chart, aligned.point);
  const bool is_aligned = !comparison.curve.empty() || lay_side_by_side(comparison, chart, a, b);
  mark_peak(chart, a);
  mark_peak(chart, b);
  std::vector<Bytes> lows(a.size());
  std::ranges::transform(a, b, lows.begin(), std::ranges::min);
  set_floor(chart, std::move(lows));
  if (is_aligned) std::ranges::transform(b, a, std::back_inserter(chart.difference), std::minus());
  const auto label = [](char side, const Profile& profile) {
    return fmt::format("{}: {} ({})", side, profile.setup.model, profile.origin());
  };
  chart.lines = {{label('A', comparison.a), colour_of(Category::kParameters), std::move(a)},
                 {label('B', comparison.b), colour_of(Category::kActivations), std::move(b), true}};
  return chart;
}

}  // namespace memcast
