// What a picture shows, apart from how. The SVG and the page both draw it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/comparison.h"
#include "report/profile/profile.h"

namespace memcast {

/// Each point is the peak of a stretch, so it is drawn as a level over that stretch.
struct Chart {
  struct Series {
    std::string label;
    std::string colour;
    std::vector<Bytes> values;  ///< One for each point.
    bool is_dashed = false;
  };

  /// A phase, over the points from `first` up to `end`.
  struct Band {
    std::string label;
    std::size_t first = 0;
    std::size_t end = 0;
    bool is_shaded = false;  ///< Never two in a row.
  };

  std::string title;
  std::vector<std::string> points;  ///< Their names.
  std::vector<double> seconds;      ///< When each ended, if that is known.
  std::vector<Series> layers;       ///< Stacked, from the bottom.
  std::vector<Series> lines;
  std::vector<Bytes> difference;  ///< Drawn below, in a comparison.
  std::vector<Band> bands;
  std::optional<Bytes> capacity;
  Bytes floor = 0;  ///< Where most memory never changes, the axis is broken here, and what is below is squeezed.
  std::size_t peak_point = 0;
  Bytes peak = 0;
};

const char* colour_of(Category category);

Chart chart_of(const Profile& profile);
Chart chart_of(const Comparison& comparison);

enum class Axis : bool { kPoints, kTime };

/// Throws BadInput for time that the chart does not have.
std::string render_svg(const Chart& chart, Axis axis = Axis::kPoints);

}  // namespace memcast
