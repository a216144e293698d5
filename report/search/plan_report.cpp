#include "report/search/plan_report.h"

#include <map>

#include "report/profile/json.h"
#include "report/profile/profile_file.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr auto kBoundParts = std::to_array<Named<double TimeBound::*>>({
    {"arithmetic_seconds", &TimeBound::arithmetic},
    {"awaited_seconds", &TimeBound::awaited},
    {"within_machine_seconds", &TimeBound::within_machine},
    {"between_machines_seconds", &TimeBound::between_machines},
    {"idle_share", &TimeBound::idle_share},
    {"operations", &TimeBound::operations},
    {"forward_operations", &TimeBound::forward_operations},
});

std::string format_seconds(double seconds) {
  if (seconds < 1e-6) return "-";
  return seconds < 1 ? fmt::format("{:.3g} ms", seconds * 1000) : fmt::format("{:.2f} s", seconds);
}

std::string outcome_of(const PlannedLayout& layout) {
  if (!layout.profile) return (layout.cannot_tell ? "cannot tell: " : "refused: ") + layout.rejection;
  if (!layout.fits) {
    if (layout.profile->grows_without_end()) return "leaks";
    return layout.profile->fits() ? "leaves too little headroom" : "does not fit";
  }
  return fmt::format("{}fits{}", layout.profile->confidence() == Confidence::kApproximate ? "probably " : "",
                     layout.needs_retries ? " after cudaMalloc retries" : "");
}

Json object(const PlannedLayout& layout) {
  Json fields{{"values", Json::object()},
              {"fits", layout.fits},
              {"needs_retries", layout.needs_retries},
              {"peak", nullptr},
              {"confidence", nullptr},
              {"rejection", layout.profile ? Json() : Json(layout.rejection)},
              {"bound", nullptr},
              {"command", layout.command}};
  for (const auto& [name, value] : layout.values) fields["values"][name] = value;
  if (!layout.profile) return fields;
  fields["peak"] = JsonWriter::write(layout.profile->peak);
  fields["confidence"] = name_of(layout.profile->confidence());
  fields["assumptions"] = JsonWriter::write(layout.profile->assumptions);
  fields["bound"] = {{"seconds", layout.bound.seconds()}, {"seconds_for_same_data", layout.time_for_same_data}};
  for (const auto& [name, part] : kBoundParts) fields["bound"][name] = layout.bound.*part;
  return fields;
}

Table skipped_table(const PlanReport& report) {
  std::map<std::string, std::size_t> counts;
  for (const SkippedLayout& layout : report.skipped) ++counts[layout.reason];
  Table table("><");
  for (const auto& [reason, count] : counts) table.add({std::to_string(count), reason});
  return table;
}

}  // namespace

Bytes PlannedLayout::memory() const {
  if (!profile) return 0;
  return (profile->setup.usable_given ? 0 : profile->peak.device() - profile->peak.reserved) + profile->reserved_need();
}

std::string describe(const LayoutValues& values) {
  std::string text;
  for (const auto& [name, value] : values) text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, value);
  return text;
}

std::string describe(const PlannedLayout& layout) {
  const std::string figures = layout.profile
                                  ? fmt::format(", {}, a step takes at least {}", format_bytes(layout.memory()),
                                                format_seconds(layout.bound.seconds()))
                                  : "";
  return fmt::format("{}: {}{}", describe(layout.values), outcome_of(layout), figures);
}

Verdict verdict_of(const PlanReport& report) {
  const PlannedLayout& best = report.layouts.front();
  if (!best.fits || !best.profile) return {fmt::format("No layout that was tried fits on {}", report.gpu), Tone::kBad};
  const bool is_sure = best.profile->confidence() != Confidence::kApproximate;
  Verdict verdict{fmt::format("{} {} on {}, and wastes least: {} of {}", describe(best.values), outcome_of(best),
                              report.gpu, format_bytes(best.memory()), format_bytes(best.profile->setup.memory())),
                  is_sure ? Tone::kGood : Tone::kDoubtful,
                  {best.command}};
  if (best.time_for_same_data == 0)
    verdict.details.emplace_back("No arithmetic was counted, so the order is that of memory alone.");
  return verdict;
}

Table layouts_table(const PlanReport& report) {
  const LayoutValues& longest = std::ranges::max_element(report.layouts, {}, [](const PlannedLayout& each) {
                                  return each.values.size();
                                })->values;
  std::vector<std::string> header;
  for (const auto& [name, value] : longest) header.push_back(name);
  const std::string alignment = std::string(header.size(), '<') + ">>>>>>>><";
  header.insert(header.end(),
                {"memory", "same data", "step", "arithmetic", "awaited", "in machine", "network", "idle", ""});
  Table table(alignment, header);
  const double best = report.layouts.front().time_for_same_data;
  for (const PlannedLayout& layout : report.layouts) {
    std::vector<std::string> row;
    for (const auto& [name, value] : layout.values) row.push_back(value);
    row.resize(longest.size());
    if (const TimeBound& bound = layout.bound; layout.profile) {
      row.insert(
          row.end(),
          {format_bytes(layout.memory()), best > 0 ? fmt::format("{:.2f}×", layout.time_for_same_data / best) : "-",
           format_seconds(bound.seconds()), format_seconds(bound.arithmetic), format_seconds(bound.awaited),
           format_seconds(bound.within_machine), format_seconds(bound.between_machines),
           bound.idle_share > 0 ? fmt::format("{:.0f}%", 100 * bound.idle_share) : "-"});
    }
    row.resize(header.size() - 1);
    row.push_back(outcome_of(layout));
    table.add(std::move(row));
  }
  return table;
}

Table method_table(const PlanReport& report) {
  Table table("<<");
  table.add({"Job", report.job});
  table.add({"Times", "lower bounds from counted work, and no predictions. Real steps take longer"});
  table.add({"Rates",
             fmt::format(
                 "those of the data sheet of {}. Each card sends {:.0f} GB/s in its machine, and {:.0f} GB/s to others",
                 report.gpu, report.link_bandwidth / 1e9, report.network_bandwidth / 1e9)});
  table.add({"Headroom", format_percent(report.headroom)});
  if (const auto& best = report.layouts.front().profile) {
    for (const std::string& line : describe_in_short(best->assumptions)) table.add({"Assumes", line});
    for (const std::string& warning : best->warnings) table.add({"Warning", warning});
  }
  return table;
}

std::string render_terminal(const PlanReport& report, Colour colour) {
  Table commands("<<");
  for (const PlannedLayout& layout : report.layouts) {
    if (layout.profile && layout.profile->setup.command.empty()) commands.add({layout.command});
  }
  return render_terminal(verdict_of(report), colour) +
         section("Layouts, with the least time of a step and its parts", layouts_table(report).render(), colour) +
         section("Layouts that were not run", skipped_table(report).render(), colour) +
         section("To repeat each row", commands.render(), colour) +
         section("Predicted for", method_table(report).render(), colour);
}

std::string render_json(const PlanReport& report) {
  Json document{{"schema_version", 1},
                {"kind", "plan"},
                {"job", report.job},
                {"gpu", report.gpu},
                {"headroom", report.headroom},
                {"link_bytes_per_second", report.link_bandwidth},
                {"network_bytes_per_second", report.network_bandwidth},
                {"layouts", Json::array()},
                {"skipped", Json::array()}};
  for (const PlannedLayout& layout : report.layouts) document["layouts"].push_back(object(layout));
  for (const auto& [values, reason] : report.skipped)
    document["skipped"].push_back({{"values", object({.values = values})["values"]}, {"reason", reason}});
  return format_json(document, 2);
}

std::string to_message(const PlannedLayout& layout) {
  Json message = object(layout);
  message["cannot_tell"] = layout.cannot_tell;
  if (layout.profile) message["profile"] = render_json(*layout.profile);
  return on_one_line(message);
}

PlannedLayout layout_from_message(std::string_view message) {
  const Json fields = Json::parse(message);
  PlannedLayout layout{.fits = fields.at("fits"),
                       .needs_retries = fields.at("needs_retries"),
                       .cannot_tell = fields.at("cannot_tell"),
                       .command = fields.at("command")};
  for (const auto& [name, value] : fields.at("values").items()) layout.values.emplace_back(name, value);
  if (!fields.contains("profile")) {
    layout.rejection = fields.at("rejection");
    return layout;
  }
  layout.profile = parse_profile(fields.at("profile").get<std::string>(), "a layout's profile");
  for (const auto& [name, part] : kBoundParts) layout.bound.*part = fields.at("bound").at(name);
  return layout;
}

}  // namespace memcast
