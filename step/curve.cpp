#include "step/curve.h"

#include <algorithm>

namespace memcast {
namespace {

/// Visits the marks that `keep` accepts, each with the peaks since the last such mark.
template <class Keep, class Visit>
void merge_readings(const Timeline& timeline, std::span<const Reading> readings, Keep keep, Visit visit) {
  Reading merged;
  for (std::size_t index = 0; index < readings.size(); ++index) {
    merged = {.peak_allocated = std::max(merged.peak_allocated, readings[index].peak_allocated),
              .allocated = readings[index].allocated,
              .peak_reserved = std::max(merged.peak_reserved, readings[index].peak_reserved)};
    if (keep(timeline.marks.at(index))) {
      visit(timeline.marks[index], merged);
      merged = {};
    }
  }
}

}  // namespace

bool is_on_curve(const Timeline& timeline, const ModuleCall& call, Boundaries boundaries) {
  return call.is_leaf && (boundaries == Boundaries::kAll || timeline.modules[call.module].is_weighted);
}

std::vector<CurvePoint> build_curve(const Timeline& timeline, std::span<const Reading> readings,
                                    Boundaries boundaries) {
  std::vector<CurvePoint> curve;
  Bytes model_before = 0;
  merge_readings(
      timeline, readings,
      [&](const Mark& mark) { return !mark.call || is_on_curve(timeline, timeline.calls[*mark.call], boundaries); },
      [&](const Mark& mark, const Reading& reading) {
        curve.push_back({.place = timeline.place_of({mark.stretch.step, mark.stretch.phase, mark.call}),
                         .edge = mark.edge,
                         .peak_allocated = reading.peak_allocated,
                         .peak_reserved = reading.peak_reserved,
                         .model = std::max(mark.model_bytes, model_before)});
        model_before = mark.model_bytes;
      });
  return curve;
}

std::vector<PhaseFigures> build_phases(const Timeline& timeline, std::span<const Reading> readings) {
  std::vector<PhaseFigures> phases;
  merge_readings(
      timeline, readings, [](const Mark& mark) { return mark.edge == Edge::kEnd; },
      [&](const Mark& mark, const Reading& reading) {
        phases.push_back(
            {mark.stretch.step, mark.stretch.phase, reading.peak_allocated, reading.allocated, reading.peak_reserved});
      });
  return phases;
}

}  // namespace memcast
