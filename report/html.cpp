// Fills the page of page/ with data. Its script makes every element, and sets all text as text.
#include <fmt/format.h>

#include <array>

#include "report/chart.h"
#include "report/module_rises.h"
#include "report/page/flame.h"
#include "report/page/module_table.h"
#include "report/rank_comparison.h"
#include "report/render.h"
#include "report/text/changes.h"
#include "report/text/peak_tables.h"
#include "support/json.h"
#include "support/text.h"

namespace memcast {
namespace {

// The build makes these from the files in page/.
constexpr std::string_view kPage =
#include "page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "page.css.inc"
    ;
constexpr std::string_view kScript =
#include "page.js.inc"
    ;

using TitledTable = std::pair<std::string, Table>;

Json object(const std::vector<Chart::Series>& all) {
  Json list = Json::array();
  for (const Chart::Series& series : all) {
    list.push_back({{"label", printable(series.label)},
                    {"colour", series.colour},
                    {"values", series.values},
                    {"dashed", series.is_dashed}});
  }
  return list;
}

Json object(const Chart& chart) {
  Json bands = Json::array();
  for (const Chart::Band& band : chart.bands) {
    bands.push_back({{"label", band.label}, {"first", band.first}, {"end", band.end}, {"shaded", band.is_shaded}});
  }
  return {{"points", chart.points},
          {"seconds", chart.seconds},
          {"layers", object(chart.layers)},
          {"lines", object(chart.lines)},
          {"difference", chart.difference},
          {"bands", bands},
          {"capacity", JsonWriter::write(chart.capacity)},
          {"floor", chart.floor},
          {"peakPoint", chart.peak_point},
          {"peak", chart.peak}};
}

Json object(std::initializer_list<TitledTable> tables) {
  Json list = Json::array();
  for (const auto& [title, table] : tables) {
    if (table.empty()) continue;
    list.push_back({{"title", title},
                    {"alignment", table.alignment()},
                    {"hasHeader", table.has_header()},
                    {"rows", table.rows()}});
  }
  return list;
}

Json module_table(const Profile& profile) {
  using enum ModuleTable::Total;
  ModuleTable table;
  if (!profile.alive_at_peak.empty()) table.add_column("at the peak", kSum);
  for (const auto& [module, bytes] : peak_by_module(profile)) table.add(module, bytes);
  table.add_column("highest rise", kLargest);
  for (const auto& [module, bytes] : highest_module_rises(profile, profile.shown_step())) table.add(module, bytes);
  for (const auto& [name, figure] : kModuleFigures) {
    if (!profile.modules.empty()) table.add_column(std::string(name), kLargest);
    for (const ModuleFigures& row : profile.modules) table.add(row.module, row.*figure, row.type);
  }
  const std::string summed = profile.alive_at_peak.empty() ? "" : "Only what is alive at the peak is summed. ";
  return table.document("Modules", summed + "A row shows its largest call, and the highest rise of its leaves.", false);
}

Json module_table(const Comparison& comparison) {
  using enum ModuleTable::Total;
  constexpr std::array kNotes{"", "added", "removed"};
  ModuleTable table;
  if (comparison.knows_peak_contents()) {
    table.add_column("at the peak", kSum);
    for (const ModuleDifference& row : comparison.modules) table.add(row.module, row.at_peak.bytes());
  }
  table.add_column("own rise", kLargest);
  for (const ModuleDifference& row : comparison.modules)
    table.add(row.module, row.rise.bytes(), kNotes.at(static_cast<std::size_t>(row.presence)));
  return table.document("Modules that differ, B - A", "Own rise shows the largest change of a single module.", true);
}

Json categories_at_peak(const Profile& profile) {
  Json list = Json::array();
  for (const auto& [category, bytes] : peak_by_category(profile))
    list.push_back({{"label", name_of(category)}, {"colour", colour_of(category)}});
  return list;
}

Json view(const Verdict& verdict, Json data) {
  constexpr std::array kTones{"plain", "good", "doubtful", "bad"};
  data["headline"] = verdict.headline;
  data["tone"] = kTones.at(static_cast<std::size_t>(verdict.tone));
  data["details"] = verdict.details;
  return data;
}

Json view(const Profile& profile) {
  Verdict verdict = verdict_of(profile);
  verdict.details.insert(verdict.details.begin(), fmt::format("{} ({})", profile.setup.model, profile.origin()));
  if (profile.cards_with_room) verdict.details.push_back(describe_cards_with_room(profile));
  const Table findings = findings_table(profile.findings);
  const Table tensors = tensors_table(profile.alive_at_peak, profile.alive_at_peak.size());
  return view(verdict,
              {{"findings", std::vector(findings.rows().begin() + 1, findings.rows().end())},
               {"chart", object(chart_of(profile))},
               {"summary", object({{"Peaks", peaks_table(profile)},
                                   {"Ranks and cards that were run", ranks_table(profile)},
                                   {method_title(profile), method_table(profile)},
                                   {"Peaks of each step", steps_table(profile)}})},
               {"flames", flame_graphs(profile)},
               {"categories", categories_at_peak(profile)},
               {"shares", object({{"By category", categories_table(profile)}, {"By line", lines_table(profile)}})},
               {"tree", module_table(profile)},
               {"tables", object({TitledTable{"Tensors alive at the peak", tensors}})}});
}

std::string fill_page(const Json& data) {
  // Without a `<`, no text can end the script element or open a comment in it.
  const std::string json = on_one_line(data);
  return fmt::format(fmt::runtime(kPage), fmt::arg("style", kStyle), fmt::arg("script", kScript),
                     fmt::arg("data", fmt::to_string(fmt::join(split(json, '<'), "\\u003c"))));
}

}  // namespace

std::string render_html(const Profile& profile) {
  Json data = view(profile);
  for (const auto& rank : profile.profiles_of_ranks)
    data["ranks"].push_back({{"name", describe(rank->seat)}, {"view", view(*rank)}});
  return fill_page(data);
}

std::string render_html(const Comparison& comparison) {
  return fill_page(
      view(verdict_of(comparison),
           {{"chart", object(chart_of(comparison))},
            {"summary", object({{"Ranks and cards", table_of_compared_ranks(comparison)},
                                {"Peaks", peaks_table(comparison)},
                                {"Curve", curve_table(comparison)},
                                {"Different set-ups", changes_table(comparison.setup_changes, "A", "B")}})},
            {"shares", object({{"Categories that differ at the peak, B - A", changes_table(comparison.categories)},
                               {"Lines that differ at the peak, B - A", changes_table(comparison.lines)}})},
            {"tree", module_table(comparison)},
            {"tables", object({{"A: " + method_title(comparison.a), method_table(comparison.a)},
                               {"B: " + method_title(comparison.b), method_table(comparison.b)}})}}));
}

}  // namespace memcast
