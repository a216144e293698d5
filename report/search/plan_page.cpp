#include "report/search/plan_page.h"

#include <fmt/format.h>

#include <cmath>

#include "report/render.h"
#include "report/text/markup.h"

namespace memcast {
namespace {

// The build makes these from the files in page/.
constexpr std::string_view kPlanPage =
#include "plan.html.inc"
    ;
constexpr std::string_view kPlanStyle =
#include "plan.css.inc"
    ;

/// Rows from the second on belong to the layouts, if they are `numbered`.
std::string html_of(const Table& table, const PlanReport* numbered = nullptr) {
  std::string html = R"(<div class="wide"><table>)";
  for (std::size_t number = 0; const std::vector<std::string>& row : table.rows()) {
    const char* cell = number == 0 && table.has_header() ? "th" : "td";
    html += "<tr>";
    if (numbered != nullptr) {
      const bool has_report = number > 0 && numbered->layouts[number - 1].profile;
      html += has_report ? fmt::format(R"(<td><a href="#layout-{0}">{0}</a></td>)", number) : "<td></td>";
    }
    for (std::size_t at = 0; at < row.size(); ++at) {
      html += fmt::format(R"(<{0} class="{1}">{2}</{0}>)", cell, table.alignment()[at] == '>' ? "right" : "",
                          xml_text(row[at]));
    }
    html += "</tr>\n";
    ++number;
  }
  return html + "</table></div>";
}

/// A round step that parts the range from 0 to `most` into about five.
double tick_for(double most) {
  const double power = std::pow(10, std::floor(std::log10(most / 4)));
  const double factor = most / 4 / power;
  if (factor < 2) return power;
  return power * (factor < 5 ? 2 : 5);
}

std::string plot_of(const PlanReport& report) {
  constexpr double kPlotLeft = 70;
  constexpr double kAxisLength = 800;
  constexpr double kBottom = 370;
  constexpr double kHeight = 350;
  const auto gibibytes = [](Bytes bytes) { return static_cast<double>(bytes) / kGiB; };
  double limit = 0;
  double most_memory = 0.001;
  double most_time = 1e-6;
  for (const PlannedLayout& layout : report.layouts) {
    if (!layout.profile) continue;
    limit = gibibytes(layout.profile->setup.memory());
    most_memory = std::max({most_memory, 1.08 * limit, 1.08 * gibibytes(layout.memory())});
    most_time = std::max(most_time, 1.08 * layout.time_for_same_data);
  }
  const auto x = [&](double time) { return kPlotLeft + (kAxisLength * time / most_time); };
  const auto y = [&](double memory) { return kBottom - (kHeight * memory / most_memory); };
  const auto level = [&](double memory, const char* kind, const std::string& label) {
    return fmt::format(R"(<line class="{0}" x1="{1}" x2="{2}" y1="{3:.1f}" y2="{3:.1f}"/>{4})", kind, kPlotLeft,
                       kPlotLeft + kAxisLength, y(memory), label);
  };
  std::string svg = R"(<svg class="plot" viewBox="0 0 900 400" role="group" aria-label="Memory against time">)";
  for (int count = 0; count * tick_for(most_memory) <= most_memory; ++count) {
    const double memory = count * tick_for(most_memory);
    svg += level(memory, "",
                 fmt::format(R"(<text x="{}" y="{:.1f}" text-anchor="end">{:g} GiB</text>)", kPlotLeft - 8,
                             y(memory) + 4, memory));
  }
  for (int count = 0; count * tick_for(most_time) <= most_time; ++count) {
    const double time = count * tick_for(most_time);
    svg += fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="middle">{:g} s</text>)", x(time), kBottom + 20, time);
  }
  svg += level(limit, "limit",
               fmt::format(R"(<text x="{}" y="{:.1f}">{}</text>)", kPlotLeft + 4, y(limit) - 5, xml_text(report.gpu)));
  for (std::size_t number = report.layouts.size(); number > 0; --number) {  // The best lies on top.
    const PlannedLayout& layout = report.layouts[number - 1];
    if (!layout.profile) continue;
    const double across = x(layout.time_for_same_data);
    const double up = y(gibibytes(layout.memory()));
    svg += fmt::format(
        R"(<a href="#layout-{0}" class="{1}"><title>{2}</title><circle cx="{3:.1f}" cy="{4:.1f}" r="7"/><text x="{5:.1f}" y="{6:.1f}">{0}</text></a>)",
        number, layout.fits ? "good" : "bad", xml_text(describe(layout)), across, up, across + 10, up + 4);
  }
  return svg + "</svg>";
}

}  // namespace

std::string render_html(const PlanReport& report) {
  const Verdict verdict = verdict_of(report);
  std::string details;
  for (const std::string& detail : verdict.details) details += fmt::format("<p>{}</p>", xml_text(detail));
  std::string reports;
  for (std::size_t number = 0; const PlannedLayout& layout : report.layouts) {
    ++number;
    if (!layout.profile) continue;
    reports += fmt::format(
        R"(<section id="layout-{0}"><h2>{0}. {1}</h2><p><code>{2}</code></p><iframe title="Report {0}" data-page="{3}"></iframe></section>)",
        number, xml_text(describe(layout.values)), xml_text(layout.command),
        escaped_markup(render_html(*layout.profile)));
  }
  constexpr std::array kTones{"", "good", "doubtful", "bad"};
  return fmt::format(fmt::runtime(kPlanPage), fmt::arg("style", kPlanStyle),
                     fmt::arg("tone", kTones.at(static_cast<std::size_t>(verdict.tone))),
                     fmt::arg("headline", xml_text(verdict.headline)), fmt::arg("details", details),
                     fmt::arg("plot", plot_of(report)), fmt::arg("layouts", html_of(layouts_table(report), &report)),
                     fmt::arg("method", html_of(method_table(report))), fmt::arg("reports", reports));
}

}  // namespace memcast
