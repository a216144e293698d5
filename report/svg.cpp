#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <ranges>
#include <span>

#include "report/chart.h"
#include "support/errors.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr double kWidth = 1000;
constexpr double kLeft = 80;
constexpr double kPlotWidth = 900;
constexpr double kLetterWidth = 6.6;  // Enough for most text at 12 pixels.

constexpr std::string_view kSvgStyle =
    "svg{color:#1f2328;font:12px system-ui,sans-serif}text{fill:currentColor}.paper{fill:#fff}"
    "@media(prefers-color-scheme:dark){svg{color:#e6edf3}.paper{fill:#0d1117}}";

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return escaped;
}

/// A horizontal strip of the picture, and the bytes that it spans.
struct Panel {
  double top = 0;
  double height = 0;
  double lowest = 0;
  double highest = 1;

  [[nodiscard]] double y(Bytes bytes) const {
    return top + (height * (highest - static_cast<double>(bytes)) / (highest - lowest));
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
    const Panel main{.top = 60, .height = 320, .highest = 1.08 * static_cast<double>(std::max<Bytes>(ceiling(), 1))};
    draw_bands(main);
    draw_grid(main);
    draw_series(main);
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
    return chart_.capacity && *chart_.capacity / 2 <= highest ? std::max(highest, *chart_.capacity) : highest;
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
                        edges_[band.first], panel.top - 18, width, panel.height + 18);
      }
      if (width > kLetterWidth * static_cast<double>(band.label.size())) {
        text(edges_[band.first] + (width / 2), panel.top - 5, band.label, R"(text-anchor="middle" opacity=".7")");
      }
    }
  }

  void draw_grid(const Panel& panel) {
    const auto spacing = static_cast<Bytes>(std::bit_ceil(static_cast<std::uint64_t>(panel.highest / 6) + 1));
    for (Bytes bytes = 0; static_cast<double>(bytes) <= panel.highest; bytes += spacing) {
      rule(panel.y(bytes), R"(stroke="currentColor" opacity=".15")");
      text(kLeft - 8, panel.y(bytes) + 4, format_bytes(bytes), R"(text-anchor="end")");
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
    const double x = (edges_[chart_.peak_point] + edges_[chart_.peak_point + 1]) / 2;
    const bool is_on_right = x > kWidth / 2;
    body_ += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="currentColor"/>)", x, panel.y(chart_.peak));
    text(x + (is_on_right ? -8 : 8), panel.y(chart_.peak) - 6,
         fmt::format("peak {}: {}", format_bytes(chart_.peak), chart_.points[chart_.peak_point]),
         is_on_right ? R"(text-anchor="end")" : "");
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
