#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <span>

#include "report/chart.h"
#include "report/text/markup.h"
#include "support/errors.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr double kWidth = 1000;
constexpr double kLeft = 80;
constexpr double kPlotWidth = 900;
constexpr double kLetterWidth = 6.6;  // Enough for most text at 12 pixels.
constexpr double kPeakLane = 20;      // Above the plot, where no line can cross the peak's label.
constexpr double kStubHeight = 30;

constexpr std::string_view kSvgStyle =
    "svg{color:#1f2328;font:12px system-ui,sans-serif}text{fill:currentColor}.paper{fill:#fff}"
    ".break{stroke:#fff}"
    "@media(prefers-color-scheme:dark){svg{color:#e6edf3}.paper{fill:#0d1117}.break{stroke:#0d1117}}";

/// With the decimals that tell it from a figure `spacing` away.
std::string format_tick(Bytes bytes, Bytes spacing) {
  std::string plain = format_bytes(bytes);
  Bytes unit = 1;
  while (bytes / unit >= kKiB) unit *= kKiB;
  if (spacing >= unit / 2) return plain;
  const auto scaled = [&](Bytes value) { return static_cast<double>(value) / static_cast<double>(unit); };
  const int decimals = std::clamp(static_cast<int>(std::ceil(-std::log10(scaled(spacing) / 2))), 2, 4);
  const std::string whole_unit = format_bytes(unit);
  return fmt::format("{:.{}f}{}", scaled(bytes), decimals, whole_unit.substr(whole_unit.find(' ')));
}

/// A horizontal strip of the picture, and the bytes that it spans.
struct Panel {
  double top = 0;
  double height = 0;
  double lowest = 0;
  double highest = 1;
  double stub = 0;  ///< The part of the height into which all from zero to `lowest` is squeezed.

  [[nodiscard]] double y(Bytes bytes) const {
    const auto value = static_cast<double>(bytes);
    if (stub > 0 && value < lowest) return top + height - (stub * value / lowest);
    return top + ((height - stub) * (highest - value) / (highest - lowest));
  }
};

class Drawing {
 public:
  Drawing(const Chart& chart, Axis axis) : chart_(chart), edges_{kLeft} {
    const bool by_time = axis == Axis::kTime && chart.seconds.back() > 0;
    for (std::size_t index = 0; index < chart.points.size(); ++index) {
      const double share = by_time ? chart.seconds[index] / chart.seconds.back()
                                   : static_cast<double>(index + 1) / static_cast<double>(chart.points.size());
      edges_.push_back(kLeft + (kPlotWidth * share));
    }
    text(kLeft, 24, chart.title, R"(font-size="15" font-weight="600")");
    const auto floor = static_cast<double>(chart.floor);
    const Panel main{.top = 60 + kPeakLane,
                     .height = 320,
                     .lowest = floor,
                     .highest = floor + (1.04 * std::max(static_cast<double>(ceiling()) - floor, 1.0)),
                     .stub = chart.floor > 0 ? kStubHeight : 0};
    draw_bands(main);
    draw_grid(main);
    draw_series(main);
    if (chart.floor > 0) draw_break(main);
    if (!chart.points.empty()) draw_peak(main);
    bottom_ = main.top + main.height;
    if (!chart.difference.empty()) draw_difference();
    if (by_time) draw_times();
    draw_legend(main);
  }

  [[nodiscard]] std::string finish() const {
    return fmt::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1}" viewBox="0 0 {0} {1}" role="img">)"
        R"(<title>{2}</title><style>{3}</style><rect class="paper" width="{0}" height="{1}"/>)"
        "\n{4}</svg>\n",
        kWidth, bottom_ + 16, xml_text(chart_.title), kSvgStyle, body_);
  }

 private:
  /// The points that share a pixel, and the one that stands for them.
  struct Column {
    std::size_t point = 0;
    double from = 0;
    double to = 0;
  };

  /// A capacity far above the curve would flatten it, and is left to the legend.
  [[nodiscard]] Bytes ceiling() const {
    Bytes highest = chart_.peak;
    for (const Chart::Series& line : chart_.lines) {
      for (const Bytes value : line.values) highest = std::max(highest, value);
    }
    const bool is_near = chart_.capacity && (*chart_.capacity - chart_.floor) / 2 <= highest - chart_.floor;
    return is_near ? std::max(highest, *chart_.capacity) : highest;
  }

  /// Keeps the point furthest from zero in each pixel.
  [[nodiscard]] std::vector<Column> thin(std::span<const Bytes> values) const {
    std::vector<Column> columns;
    for (std::size_t index = 0; index < values.size(); ++index) {
      if (columns.empty() || edges_[index + 1] - columns.back().from > 2) {
        if (!columns.empty()) columns.back().to = std::max(columns.back().to, columns.back().from + 1);
        columns.push_back({index, columns.empty() ? kLeft : columns.back().to});
      }
      if (std::abs(values[index]) > std::abs(values[columns.back().point])) columns.back().point = index;
      columns.back().to = std::max(edges_[index + 1], columns.back().from);
    }
    return columns;
  }

  static std::string levels(const Panel& panel, std::span<const Column> columns, std::span<const Bytes> values) {
    std::string path;
    for (const Column& column : columns) {
      path += fmt::format("V{:.1f}H{:.1f}", panel.y(values[column.point]), column.to);
    }
    return path;
  }

  void text(double x, double y, std::string_view words, std::string_view attributes = "") {
    body_ += fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" {}>{}</text>\n", x, y, attributes, xml_text(words));
  }

  void rule(double y, std::string_view attributes) {
    body_ += fmt::format("<path d=\"M{} {:.1f}h{}\" {}/>\n", kLeft, y, kPlotWidth, attributes);
  }

  void area(const Panel& panel, std::string_view path, std::string_view colour) {
    body_ += fmt::format("<path d=\"M{0} {1:.1f}{2}V{1:.1f}Z\" fill=\"{3}\"/>\n", kLeft, panel.y(0), path, colour);
  }

  void draw_bands(const Panel& panel) {
    for (const Chart::Band& band : chart_.bands) {
      const double width = edges_[band.end] - edges_[band.first];
      if (band.is_shaded) {
        body_ +=
            fmt::format(R"(<rect x="{:.1f}" y="{}" width="{:.1f}" height="{}" fill="currentColor" opacity=".05"/>)",
                        edges_[band.first], panel.top - kPeakLane - 18, width, panel.height + kPeakLane + 18);
      }
      if (width > kLetterWidth * static_cast<double>(band.label.size())) {
        text(edges_[band.first] + (width / 2), panel.top - kPeakLane - 5, band.label,
             R"(text-anchor="middle" opacity=".7")");
      }
    }
  }

  void draw_grid(const Panel& panel) {
    const auto spacing =
        static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>((panel.highest - panel.lowest) / 6) + 1));
    for (Bytes bytes = round_up(chart_.floor, spacing); static_cast<double>(bytes) <= panel.highest; bytes += spacing) {
      rule(panel.y(bytes), R"(stroke="currentColor" opacity=".15")");
      text(kLeft - 8, panel.y(bytes) + 4, format_tick(bytes, spacing), R"(text-anchor="end")");
    }
  }

  void draw_series(const Panel& panel) {
    std::vector<Bytes> tops(chart_.points.size());
    for (const Chart::Series& layer : chart_.layers) {
      std::ranges::transform(tops, layer.values, tops.begin(), std::plus());
    }
    const std::vector<Column> columns = thin(tops);
    for (const Chart::Series& layer : std::views::reverse(chart_.layers)) {  // Each covers the one above.
      area(panel, levels(panel, columns, tops), layer.colour);
      std::ranges::transform(tops, layer.values, tops.begin(), std::minus());
    }
    if (chart_.points.empty()) return;
    for (const Chart::Series& line : chart_.lines) {
      body_ += fmt::format("<path d=\"M{} {:.1f}{}\" fill=\"none\" stroke=\"{}\" stroke-width=\"1.5\"{}/>\n", kLeft,
                           panel.y(line.values.front()), levels(panel, thin(line.values), line.values), line.colour,
                           line.is_dashed ? R"( stroke-dasharray="5 3")" : "");
    }
    if (shows_capacity(panel)) rule(panel.y(chart_.capacity.value_or(0)), R"(stroke="#d1242f" stroke-dasharray="6 4")");
  }

  void draw_break(const Panel& panel) {
    constexpr int kTooth = 12;
    std::string teeth;
    for (int x = 0; x < static_cast<int>(kPlotWidth); x += kTooth) teeth += "l6 4l6 -4";
    for (const char* stroke : {R"(class="break" stroke-width="3")", R"(stroke="currentColor" opacity=".4")"}) {
      body_ +=
          fmt::format(R"(<path d="M{} {:.1f}{}" fill="none" {}/>)", kLeft, panel.y(chart_.floor) + 3, teeth, stroke);
    }
    text(kLeft - 8, panel.y(0) + 4, format_bytes(0), R"(text-anchor="end")");
    const std::string words = fmt::format("The first {} are not to scale", format_bytes(chart_.floor));
    const double width = kLetterWidth * static_cast<double>(words.size());
    body_ += fmt::format(R"(<rect class="paper" x="{}" y="{:.1f}" width="{:.1f}" height="16" rx="3"/>)", kLeft + 4,
                         panel.y(0) - 19, width);
    text(kLeft + 4 + (width / 2), panel.y(0) - 7, words, R"(text-anchor="middle")");
  }

  void draw_peak(const Panel& panel) {
    const double x = (edges_[chart_.peak_point] + edges_[chart_.peak_point + 1]) / 2;
    body_ += fmt::format(R"(<circle cx="{0:.1f}" cy="{1:.1f}" r="4" fill="currentColor"/>)"
                         R"(<path d="M{0:.1f} {1:.1f}V{2}" stroke="currentColor" stroke-dasharray="1 3"/>)",
                         x, panel.y(chart_.peak), panel.top);
    const std::string label = fmt::format("peak {}: {}", format_bytes(chart_.peak), chart_.points[chart_.peak_point]);
    const double half = std::min(kLetterWidth * static_cast<double>(label.size()), kWidth) / 2;
    text(std::clamp(x, half, kWidth - half), panel.top - 6, label, R"(text-anchor="middle")");
  }

  void draw_difference() {
    Bytes reach = 0;
    for (const Bytes value : chart_.difference) reach = std::max(reach, std::abs(value));
    const auto span = static_cast<double>(std::max<Bytes>(reach, 1));
    const Panel panel{.top = bottom_ + 32, .height = 90, .lowest = -span, .highest = span};
    text(kLeft, panel.top - 8, reach == 0 ? "B - A: equal at every point" : "B - A");
    area(panel, levels(panel, thin(chart_.difference), chart_.difference), "#dd5566");
    rule(panel.y(0), R"(stroke="currentColor" opacity=".4")");
    for (const Bytes bytes : {reach, Bytes{0}, -reach}) {
      if (reach > 0 || bytes == 0) {
        text(kLeft - 8, panel.y(bytes) + 4, format_signed_bytes(bytes), R"(text-anchor="end")");
      }
    }
    bottom_ = panel.top + panel.height;
  }

  void draw_times() {
    bottom_ += 16;
    for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
      text(kLeft + (kPlotWidth * share), bottom_, fmt::format("{:.3g} s", share * chart_.seconds.back()),
           share < 1 ? R"(text-anchor="middle")" : R"(text-anchor="end")");
    }
  }

  void draw_legend(const Panel& panel) {
    double x = kWidth;
    const auto add = [&](const std::string& label, std::string_view colour, double thickness) {
      const double width = 30 + (kLetterWidth * static_cast<double>(label.size()));
      if (x + width > kWidth) std::tie(x, bottom_) = std::pair(kLeft, bottom_ + 24);
      body_ += fmt::format(R"(<rect x="{:.1f}" y="{}" width="12" height="{}" fill="{}"/>)", x,
                           bottom_ - 4 - (thickness / 2), thickness, colour);
      text(std::exchange(x, x + width) + 16, bottom_, label);
    };
    for (const Chart::Series& layer : chart_.layers) add(layer.label, layer.colour, 12);
    for (const Chart::Series& line : chart_.lines) add(line.label, line.colour, 2);
    if (chart_.capacity) {
      add(fmt::format("capacity {}{}", format_bytes(*chart_.capacity),
                      shows_capacity(panel) ? "" : ", above the chart"),
          "#d1242f", 2);
    }
  }

  [[nodiscard]] bool shows_capacity(const Panel& panel) const {
    return chart_.capacity && static_cast<double>(*chart_.capacity) <= panel.highest;
  }

  const Chart& chart_;
  std::vector<double> edges_;  ///< Point `i` lies between `edges_[i]` and `edges_[i + 1]`.
  std::string body_;
  double bottom_ = 0;
};

}  // namespace

std::string render_svg(const Chart& chart, Axis axis) {
  if (axis == Axis::kTime && chart.seconds.empty()) {
    throw BadInput("only a measured profile has time stamps",
                   "Leave out --axis time, or draw one from `memcast measure`.");
  }
  return Drawing(chart, axis).finish();
}

}  // namespace memcast
