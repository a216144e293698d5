// A GateReport for a terminal, as Markdown and as JSON.
#include "report/gate/gate.h"
#include "report/profile/json.h"
#include "report/text/changes.h"
#include "report/text/peak_tables.h"
#include "report/text/serving.h"
#include "report/text/summary.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

using enum GateCheck::Kind;
using TitledTable = std::pair<std::string, Table>;

constexpr std::size_t kListedRows = 8;

struct StatusWords {
  std::string_view key;
  std::string_view word;
  Tone tone;
};

StatusWords words_for(GateStatus status) {
  constexpr auto kWords = std::to_array<StatusWords>({{"passed", "Passed", Tone::kGood},
                                                      {"cannot_tell", "Cannot tell", Tone::kDoubtful},
                                                      {"failed", "Failed", Tone::kBad},
                                                      {"error", "Error", Tone::kBad}});
  return kWords.at(static_cast<std::size_t>(status));
}

std::string key_of(GateCheck::Kind kind) {
  return std::array{"fit", "budget", "growth", "setup_changed", "no_baseline", "kv_tokens", "kv_tokens_fall"}.at(
      static_cast<std::size_t>(kind));
}

bool has_figures(const GateCheck& check) { return check.kind != kSetupChanged && check.kind != kNoBaseline; }

bool counts_tokens(const GateCheck& check) { return check.kind == kKvTokens || check.kind == kKvTokensFall; }

std::string describe_tokens(const GateCheck& check) {
  return fmt::format("{} KV tokens are {} {} the least of {}{}", format_tokens(check.value),
                     format_tokens(std::abs(check.value - check.limit)), check.passed ? "above" : "below",
                     format_tokens(check.limit),
                     check.kind == kKvTokens ? "" : ". The baseline has " + format_tokens(check.baseline));
}

std::string describe(const GateCheck& check, const Profile& profile) {
  if (counts_tokens(check)) return describe_tokens(check);
  if (const auto& serving = profile.serving; serving && check.kind == kFit)
    return serving->engine + (check.passed ? " starts" : " would not start. " + describe_refusal(*serving));
  if (check.kind == kNoBaseline) return "the baseline has no job of this name";
  if (check.kind == kSetupChanged) return "the set-up has changed, so the baseline's figures do not apply";
  const std::string figure = fmt::format("{} {}", name_in(kMetrics, check.metric), format_bytes(check.value));
  const std::string margin =
      fmt::format("{} {}", format_bytes(std::abs(check.limit - check.value)), check.passed ? "under" : "over");
  if (check.kind == kBudget) return fmt::format("{} is {} the budget of {}", figure, margin, format_bytes(check.limit));
  if (check.kind == kFit) {
    const auto& failure = profile.out_of_memory;
    return fmt::format("{} is {} the {} usable on {}{}", figure, margin, format_bytes(check.limit), profile.setup.gpu,
                       failure ? ": it runs out in " + describe(failure->place) : "");
  }
  const auto growth_to = [&](Bytes bytes) {
    return static_cast<double>(bytes - check.baseline) / static_cast<double>(std::max<Bytes>(check.baseline, 1));
  };
  return fmt::format("{} is {} ({}) from the baseline, {} the limit of {}", figure,
                     format_signed_bytes(check.value - check.baseline), format_change(growth_to(check.value)), margin,
                     format_change(growth_to(check.limit)));
}

std::string describe_heavier(const HeavierJob& heavier, const GatedJob& job) {
  const auto budget = std::ranges::find(job.checks, kBudget, &GateCheck::kind);
  const Metric metric = heavier.fits && budget != job.checks.end() ? budget->metric : Metric::kReserved;
  const std::array figures{heavier.peak.allocated, heavier.peak.reserved, heavier.peak.device()};
  return fmt::format("with {}, {} is {} and {}", shell_line(heavier.options), name_in(kMetrics, metric),
                     format_bytes(figures.at(static_cast<std::size_t>(metric))),
                     heavier.fits ? "over the budget" : "the job does not fit");
}

Table checks_table(const GatedJob& job) {
  Table table("<<<");
  for (const std::string& line : job.trouble) table.add({"", "", line});
  if (!job.profile) return table;
  for (const GateCheck& check : job.checks) {
    table.add({check.passed ? "ok" : "FAIL", has_figures(check) ? key_of(check.kind) : "baseline",
               describe(check, *job.profile)});
  }
  for (const std::string& line : describe_in_short(job.profile->assumptions)) table.add({"", "assumes", line});
  if (const auto& heavier = job.profile->heavier) {
    table.add({"?", "options", describe_heavier(*heavier, job)});
    table.add({"", "", how_to_settle(*heavier)});
  }
  if (job.profile->course.is_cut_off) {
    table.add({"?", "steps", "the script was stopped once it repeated itself. Give --steps with a number, or all"});
  }
  if (job.profile->grows_without_end()) {
    table.add({"?", "leak", "memory grows at every step. Fix the leak, or give the job's real number of --steps"});
  } else if (job.is_too_rough) {
    table.add(
        {"?", "confidence", "the estimate is approximate, and may be low. --allow-approximate judges it all the same"});
  }
  if (job.profile->setup.workspaces == "none") table.add({"", "workspaces", describe_workspaces("none")});
  for (const std::string& warning : job.profile->warnings) table.add({"", "warning", warning});
  return table;
}

bool is_too_large(const GatedJob& job) { return job.failed(kFit) != nullptr || job.failed(kBudget) != nullptr; }

/// Why a job failed. One that has only grown shows only what has changed.
std::vector<TitledTable> evidence(const GatedJob& job) {
  if (job.status == GateStatus::kPassed || !job.profile) return {};
  const Profile& profile = *job.profile;
  const TitledTable setup{"Changed set-up", changes_table(job.setup_changes, "baseline", "now")};
  if (profile.serving) return {setup, {"The server's memory", parts_table(*profile.serving, profile.setup)}};
  return {setup,
          {"Change at the peak against the baseline, by category", changes_table(job.category_changes)},
          {"Change at the peak against the baseline, by module", changes_table(job.module_changes)},
          {"Largest tensors at the peak, in " + describe(profile.peak.place),
           tensors_table(profile.alive_at_peak, is_too_large(job) ? kListedRows : 0)}};
}

/// For a job that has only grown, those that count in a category that has.
std::vector<Finding> findings_of(const GatedJob& job) {
  if (!job.profile) return {};
  std::vector<Finding> findings = job.profile->findings;
  if (is_too_large(job) || (job.status != GateStatus::kPassed && job.profile->grows_without_end())) return findings;
  const GateCheck* growth = job.failed(kGrowth);
  std::erase_if(findings, [&](const Finding& finding) {
    const auto& tensors = job.profile->alive_at_peak;
    const auto tensor = std::ranges::find(tensors, finding.cause, &LiveTensor::cause);
    return growth == nullptr || tensor == tensors.end() ||
           std::ranges::none_of(job.category_changes, [&](const Share<Category>& change) {
             return change.owner == tensor->category && change.bytes > finding.bytes / 2;
           });
  });
  return findings;
}

std::string title_of(const GatedJob& job) {
  const std::string source = job.profile ? fmt::format("{} (predicted for {}, {})", for_steps(*job.profile),
                                                       job.profile->setup.gpu, name_of(job.profile->confidence()))
                                         : "";
  return fmt::format("{}: {}{}", words_for(job.status).word, job.name, source);
}

std::string tally(const GateReport& report) {
  return fmt::format("{}: {} of {} passed", words_for(report.status()).word,
                     std::ranges::count(report.jobs, GateStatus::kPassed, &GatedJob::status),
                     count_of(report.jobs.size(), "job"));
}

/// A backslash makes any ASCII punctuation plain.
std::string markdown_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (std::string_view(R"(\`*_[]<>&|~#@$!:)").find(letter) != std::string_view::npos) escaped += '\\';
    escaped += letter;
  }
  return escaped;
}

std::string markdown_table(const Table& table) {
  const auto line = [](const std::vector<std::string>& cells) {
    std::string text = "|";
    for (const std::string& cell : cells) text += fmt::format(" {} |", markdown_text(cell));
    return text + '\n';
  };
  const std::span rows(table.rows());
  std::string text =
      line(table.has_header() ? rows.front() : std::vector<std::string>{"result", "check", "finding"}) + '|';
  for (const char side : table.alignment()) text += side == '>' ? "--:|" : "---|";
  text += '\n';
  for (const auto& row : rows.subspan(table.has_header() ? 1 : 0)) text += line(row);
  return text;
}

Json object(const GateCheck& check) {
  if (counts_tokens(check)) {
    return {{"check", key_of(check.kind)},
            {"passed", check.passed},
            {"value_tokens", check.value},
            {"limit_tokens", check.limit},
            {"baseline_tokens", check.kind == kKvTokens ? Json() : Json(check.baseline)}};
  }
  const auto figure = [&](const Json& value) { return has_figures(check) ? value : Json(); };
  return {{"check", key_of(check.kind)},
          {"passed", check.passed},
          {"metric", figure(name_in(kMetrics, check.metric))},
          {"value_bytes", figure(check.value)},
          {"limit_bytes", figure(check.limit)},
          {"over_by_bytes", figure(std::max<Bytes>(check.value - check.limit, 0))},
          {"baseline_bytes", check.kind == kGrowth ? Json(check.baseline) : Json()}};
}

Json object(const GatedJob& job) {
  Json fields{{"name", job.name},
              {"status", words_for(job.status).key},
              {"error", job.trouble.empty() ? Json() : Json(job.trouble.front())}};
  if (!job.profile) return fields;
  const Profile& profile = *job.profile;
  std::vector<LiveTensor> tensors = profile.alive_at_peak;
  tensors.resize(std::min(tensors.size(), kListedRows));
  for (LiveTensor& tensor : tensors) tensor.stack.reset();  // This file has no frames.
  fields.update({{"confidence", name_of(profile.confidence())},
                 {"assumptions", JsonWriter::write(profile.assumptions)},
                 {"warnings", profile.warnings},
                 {"setup", JsonWriter::write(profile.setup)},
                 {"peak",
                  {{"allocated_bytes", profile.peak.allocated},
                   {"reserved_bytes", profile.peak.reserved},
                   {"device_bytes", profile.peak.device()}}},
                 {"growth_bytes_per_step", profile.growth_per_step},
                 {"heavier", JsonWriter::write(profile.heavier)},
                 {"checks", Json::array()},
                 {"setup_changes", Json::array()},
                 {"findings", JsonWriter::write(profile.findings)},
                 {"category_changes", JsonWriter::write(job.category_changes)},
                 {"module_changes", JsonWriter::write(job.module_changes)},
                 {"largest_tensors", JsonWriter::write(tensors)}});
  if (profile.serving) fields["serving"] = JsonWriter::write(profile.serving);
  for (const GateCheck& check : job.checks) fields["checks"].push_back(object(check));
  for (const SetupChange& change : job.setup_changes) {
    fields["setup_changes"].push_back({{"what", change.what}, {"baseline", change.before}, {"now", change.after}});
  }
  return fields;
}

}  // namespace

std::string render_terminal(const GateReport& report, Colour colour) {
  std::string text = report.jobs.size() > 1 ? headline(tally(report), words_for(report.status()).tone, colour) : "";
  for (const GatedJob& job : report.jobs) {
    text += (text.empty() ? "" : "\n") + headline(title_of(job), words_for(job.status).tone, colour) +
            checks_table(job).render();
    for (const auto& [title, table] : evidence(job)) text += section("  " + title, table.render("    "), colour);
    text += section("  Why", describe_findings(findings_of(job), "    "), colour);
  }
  Table accept("<");
  for (const std::string& line : report.accept) accept.add({line});
  text += section("To accept this", accept.render(), colour);
  return report.note.empty() ? text : fmt::format("{}\n{}\n", text, printable(report.note));
}

std::string render_markdown(const GateReport& report) {
  std::string text = fmt::format("## GPU memory gate\n\n{}\n", markdown_text(tally(report)));
  for (const GatedJob& job : report.jobs) {
    text += fmt::format("\n### {}\n\n{}", markdown_text(title_of(job)), markdown_table(checks_table(job)));
    std::vector<TitledTable> tables = evidence(job);
    tables.emplace_back("Why", findings_table(findings_of(job)));
    for (const auto& [title, table] : tables) {
      if (!table.empty()) text += fmt::format("\n#### {}\n\n{}", markdown_text(title), markdown_table(table));
    }
  }
  if (!report.accept.empty()) text += "\n### To accept this\n\n";
  for (const std::string& line : report.accept) {
    text += fmt::format("    {}\n", printable(line));  // No text ends such a block.
  }
  return report.note.empty() ? text : fmt::format("{}\n{}\n", text, markdown_text(report.note));
}

std::string render_json(const GateReport& report) {
  Json jobs = Json::array();
  for (const GatedJob& job : report.jobs) jobs.push_back(object(job));
  return format_json({{"schema_version", 1},
                      {"kind", "gate"},
                      {"passed", report.status() == GateStatus::kPassed},
                      {"status", words_for(report.status()).key},
                      {"accept", report.accept},
                      {"jobs", jobs}},
                     4);
}

}  // namespace memcast
