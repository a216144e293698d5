#include "report/search/advice_report.h"

#include "report/profile/json.h"
#include "report/text/summary.h"
#include "support/text.h"

namespace memcast {

// NOLINTBEGIN(misc-use-anonymous-namespace): JsonWriter and JsonReader find them by their arguments.
static void fields(auto& io, Is<Change> auto& change) {
  io.required("name", change.name);
  io.required("options", change.options);
  io.required("pytorch", change.pytorch);
  io.required("cost", change.cost);
}

static void fields(auto& io, Is<Outcome> auto& outcome) {
  io.required("changes", outcome.changes);
  io.required("peak", outcome.peak);
  io.required("need", outcome.need);
  io.required("confidence", outcome.confidence);
  io.required("rejection", outcome.rejection);
}
// NOLINTEND(misc-use-anonymous-namespace)

namespace {

Verdict describe_answer(const AdviceReport& report) {
  const Outcome& plan = report.plan;
  const bool is_sure = plan.confidence != Confidence::kApproximate;
  const std::string room = fmt::format("in {} on {}", format_bytes(report.budget), report.profile.setup.gpu);
  const std::string need = format_bytes(plan.need);
  const std::string before = format_bytes(report.as_given.need);
  if (!report.fits(plan)) {
    return {fmt::format("No plan fits {}: the closest needs {} instead of {}", room, need, before), Tone::kBad};
  }
  const std::string how = plan.changes.empty() ? fmt::format("as it is: it needs {}", need)
                                               : fmt::format("with {}: it needs {} instead of {}",
                                                             count_of(plan.changes.size(), "change"), need, before);
  return {fmt::format("{} {} {}", is_sure ? "Fits" : "Probably fits", room, how),
          is_sure ? Tone::kGood : Tone::kDoubtful};
}

Verdict verdict_of(const AdviceReport& report) {
  Verdict verdict = describe_answer(report);
  if (report.profile.grows_without_end()) return leak_verdict(report.profile, verdict);
  if (const auto& heavier = report.heavier) {
    verdict.details = {fmt::format("That is with {}. With the defaults, the job as it is needs {}.",
                                   shell_line(heavier->options), format_bytes(report.need_with_defaults)),
                       how_to_settle(*heavier)};
  }
  return verdict;
}

void add_recipe(Table& table, const Change& change) {
  table.add({"", "flags", shell_line(change.options)});
  table.add({"", "PyTorch", change.pytorch});
}

std::string describe_plan(const AdviceReport& report) {
  Table table("<<<");
  for (const Change& change : report.plan.changes) {
    table.add({change.name, "costs", change.cost});
    add_recipe(table, change);
  }
  return table.empty() ? "" : fmt::format("{}\n  {}\n", table.render(), printable(shell_line(report.command)));
}

std::string describe_alternatives(const AdviceReport& report) {
  Table table("<<<");
  for (const Outcome& outcome : report.alternatives) {
    const Change& change = outcome.changes.front();
    const Bytes saved = report.as_given.need - outcome.need;
    if (!outcome.rejection.empty()) {
      table.add({change.name, "fails", outcome.rejection});
    } else if (saved <= 0) {
      table.add({change.name, "saves", saved == 0 ? "nothing" : "nothing, and takes " + format_bytes(-saved)});
    } else {
      table.add({change.name, "saves",
                 fmt::format("{}, to {}{}{}", format_bytes(saved), format_bytes(outcome.need),
                             report.fits(outcome) ? ", which fits" : "",
                             outcome.confidence == Confidence::kApproximate ? " (approximate)" : "")});
      table.add({"", "costs", change.cost});
      add_recipe(table, change);
    }
  }
  return table.render();
}

std::string describe_suggestions(const AdviceReport& report) {
  Table table("<");
  for (const std::string& suggestion : report.suggestions) table.add({suggestion});
  return table.render();
}

std::string describe_card(const AdviceReport& report) {
  if (report.profile.setup.command.empty()) return "";
  return fmt::format("  {}\n", report.cheapest_card.value_or("None that memcast knows"));
}

/// Adds the outcome's figures to what describes it.
Json with_figures(Json described, const Outcome& outcome, const AdviceReport& report) {
  const auto figure = [&](Bytes bytes) { return outcome.rejection.empty() ? Json(bytes) : Json(); };
  described.update({{"fits", report.fits(outcome)},
                    {"allocated_bytes", figure(outcome.peak.allocated)},
                    {"reserved_bytes", figure(outcome.peak.reserved)},
                    {"device_bytes", figure(outcome.peak.device())},
                    {"saved_bytes", figure(report.as_given.need - outcome.need)},
                    {"confidence", name_of(outcome.confidence)},
                    {"rejection", outcome.rejection.empty() ? Json() : Json(outcome.rejection)}});
  return described;
}

}  // namespace

std::string render_terminal(const AdviceReport& report, Colour colour) {
  return render_terminal(verdict_of(report), colour) +
         section(report.fits(report.plan) ? "The plan" : "The closest plan", describe_plan(report), colour) +
         section("Each change alone, the cheapest first", describe_alternatives(report), colour) +
         section("The smallest card that it fits on unchanged", describe_card(report), colour) +
         section("Unconfirmed suggestions, based on what is alive at the peak", describe_suggestions(report), colour) +
         section(method_title(report.profile), method_table(report.profile).render(), colour);
}

std::string render_json(const AdviceReport& report) {
  Json alternatives = Json::array();
  for (const Outcome& outcome : report.alternatives) {
    alternatives.push_back(with_figures(JsonWriter::write(outcome.changes.front()), outcome, report));
  }
  const Json plan{{"changes", JsonWriter::write(report.plan.changes)},
                  {"command", report.command},
                  {"setup", JsonWriter::write(report.profile.setup)},
                  {"assumptions", JsonWriter::write(report.profile.assumptions)}};
  Json document{{"schema_version", 1},
                {"kind", "advice"},
                {"budget_bytes", report.budget},
                {"metric", report.budget_is_usable_memory ? "reserved" : "device"},
                {"heavier", JsonWriter::write(report.heavier)},
                {"as_given", with_figures(Json::object(), report.as_given, report)},
                {"plan", with_figures(plan, report.plan, report)},
                {"alternatives", alternatives}};
  if (!report.profile.setup.command.empty()) {
    document.update({{"cheapest_card", JsonWriter::write(report.cheapest_card)}, {"unconfirmed", report.suggestions}});
  }
  return format_json(document, 2);
}

std::string to_message(const std::vector<Outcome>& outcomes) { return on_one_line(JsonWriter::write(outcomes)); }

std::vector<Outcome> outcomes_from_message(std::string_view message) {
  std::vector<Outcome> outcomes;
  const Json document = Json::parse(message);
  JsonReader(document, "the changes that were tried").read(outcomes);
  return outcomes;
}

}  // namespace memcast
