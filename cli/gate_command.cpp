#include <fmt/format.h>

#include <memory>

#include "cli/commands.h"
#include "cli/gate_config.h"
#include "cli/outputs.h"
#include "estimator/estimate.h"
#include "report/gate.h"
#include "support/activity.h"
#include "support/files.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kRulesGroup = "Rules";

/// A job and its rules, from the command line or from a configuration.
struct Entry {
  std::string name;
  std::string model;
  Job job;
  GateRules rules;

  void add_options(CLI::App& command) {
    add_job_options(command, job);
    const std::vector<CLI::Option*> options{
        add_text(
            command, "--max-peak", "SIZE", [this](const std::string& text) { rules.max_peak = parse_budget(text); },
            "Fail above 8GiB, or above 90% of the card"),
        add_text(
            command, "--max-growth", "PERCENT",
            [this](const std::string& text) { rules.max_growth = parse_percent(text); },
            "Fail on more growth over the baseline")
            ->default_str("0%"),
        add_headroom(command, job),
        add_choice(command, "--metric", rules.metric, kMetrics,
                   "By default device for --max-peak, and allocated for growth"),
        command.add_flag("--allow-approximate", rules.allow_approximate,
                         "Judge an approximate estimate, and do not exit 3")};
    for (CLI::Option* option : options) option->group(kRulesGroup);
  }
};

struct Options {
  Entry given;
  std::string config;
  std::string baseline;
  bool update = false;
  bool prune = false;
  Outputs outputs;
};

/// The options of a job and its rules that the command takes, each with what it was given.
GateConfig::Options entry_options(const CLI::App& command) {
  GateConfig::Options options;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group() == kJobGroup || option->get_group() == kRulesGroup) {
      options[option->get_name()] = option->results();
    }
  }
  return options;
}

Words as_words(const GateConfig::Options& options) {
  Words words;
  for (const auto& [flag, texts] : options) {
    for (const std::string& text : texts) words.push_back(fmt::format("{}={}", flag, text));
  }
  return words;
}

/// The command line's options win over the file's.
std::vector<Entry> read_entries(Options& options, const CLI::App& command) {
  const GateConfig::Options given = entry_options(command);
  Words flags;
  for (const auto& [flag, texts] : given) flags.push_back(flag);
  GateConfig config = read_gate_config(options.config, flags);
  if (options.baseline.empty()) options.baseline = config.baseline;

  std::vector<Entry> entries(config.jobs.size());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    GateConfig::Job& job = config.jobs[index];
    for (const auto& [flag, texts] : given) {
      if (!texts.empty()) overlay(job.options[flag], texts);
    }
    entries[index].name = job.name;
    entries[index].model = job.model;
    const auto in_job = [&](const char* cause) {
      return fmt::format("{}, job {}: {}", options.config, job.name, cause);
    };
    CLI::App parser;
    entries[index].add_options(parser);
    Words words = as_words(job.options);
    try {
      parser.parse(Words(words.rbegin(), words.rend()));
      take_allocator_from_environment(parser, entries[index].job);
    } catch (const CLI::ParseError& error) {
      throw BadInput(in_job(error.what()), "`memcast gate --help` lists what each option takes.");
    } catch (const BadInput& error) {
      throw BadInput(in_job(error.what()), error.next_step());
    }
  }
  return entries;
}

class GateRun {
 public:
  GateRun(Options& options, const CLI::App& command) : options_(options), command_(command) {
    if (options.config.empty() == options.given.model.empty()) {
      throw BadInput("the gate takes either a model or --config", "`memcast gate --help` lists the options.");
    }
    if (options.config.empty()) take_allocator_from_environment(command, options.given.job);
    entries_ = options.config.empty() ? std::vector{options.given} : read_entries(options, command);
    Words inputs{options.config, options.baseline};
    for (const Entry& entry : entries_) {
      inputs.insert(inputs.end(), {entry.model, entry.job.inputs.file});
      if (options.baseline.empty() && (options.update || entry.rules.max_growth)) {
        throw BadInput("there is no baseline to update or to measure growth against", "Name its file with --baseline.");
      }
    }
    options.outputs.check(inputs);
    if (!options.baseline.empty()) load_baseline();

    Entry& lone = entries_.front();
    if (!lone.name.empty()) return;
    lone.name = std::filesystem::path(lone.model).filename().string();
    // A renamed file is still held against a baseline of one job. It never overwrites that job unasked.
    borrows_name_ = !options.update && baseline_.size() == 1 && !baseline_.contains(lone.name);
    if (borrows_name_) lone.name = baseline_.begin()->first;
  }

  GateReport run() {
    GateReport report;
    for (const Entry& entry : entries_) report.jobs.push_back(judge(entry));
    if (options_.update) report.note = update_baseline(report);
    if (borrows_name_) report.note = fmt::format("{} was held against the baseline's only job.", options_.given.model);
    report.accept = ways_to_accept(report);
    return report;
  }

 private:
  void load_baseline() {
    std::error_code error;
    const bool is_absent =
        std::filesystem::file_size(options_.baseline, error) == 0 || error == std::errc::no_such_file_or_directory;
    if (is_absent && options_.update) return;
    if (is_absent) {
      throw BadInput(fmt::format("the baseline {} is missing or empty", options_.baseline),
                     "Write it, and commit it: " + command_with({"--update-baseline"}));
    }
    try {
      baseline_ = read_baseline(options_.baseline);
    } catch (const BadInput& unreadable) {
      throw BadInput(unreadable.what(),
                     unreadable.next_step() + " To start afresh, delete it and give --update-baseline.");
    }
  }

  [[nodiscard]] GatedJob judge(const Entry& entry) const {
    const Activity activity(entry.name);
    const auto troubled = [&](GateStatus status, const Error& error) {
      return GatedJob{.name = entry.name, .status = status, .trouble = {error.what(), error.next_step()}};
    };
    try {
      const bool compares = !options_.baseline.empty() && !options_.update;
      const Passes passes = [&](const Profile& profile) { return is_within_limits(profile, entry.rules); };
      return gate(entry.name, Estimator(entry.model, entry.job).estimate(entry.job, passes), entry.rules,
                  compares ? &baseline_ : nullptr);
    } catch (const BadInput& error) {
      if (options_.config.empty()) throw;
      return troubled(GateStatus::kError, error);
    } catch (const CannotTell& error) {
      return troubled(GateStatus::kCannotTell, error);
    }
  }

  /// Other runs may update the same file, with other jobs. So it is read again under the lock.
  std::string update_baseline(const GateReport& report) {
    for (const GatedJob& job : report.jobs) {
      if (!job.profile || job.status == GateStatus::kCannotTell) {
        return fmt::format("{} is unchanged, as {} has no figure to trust.", options_.baseline, job.name);
      }
    }
    const FileLock lock(options_.baseline);
    load_baseline();
    if (options_.prune) baseline_.clear();
    for (const GatedJob& job : report.jobs) {
      if (job.profile) baseline_[job.name] = baseline_entry(*job.profile);
    }
    write_file(options_.baseline, render_baseline(baseline_));
    return fmt::format("Wrote {}.", options_.baseline);
  }

  /// This command without its outputs, and with `extra`, which may replace --max-peak.
  [[nodiscard]] std::string command_with(const Words& extra) const {
    Words words{"memcast", "gate"};
    if (!options_.given.model.empty()) words.push_back(options_.given.model);
    GateConfig::Options given = entry_options(command_);
    for (const char* flag : {"--config", "--name", "--baseline"}) given[flag] = command_.get_option(flag)->results();
    if (borrows_name_) given["--name"] = {entries_.front().name};
    if (std::ranges::count(extra, "--max-peak") > 0) given.erase("--max-peak");
    std::ranges::copy(as_words(given), std::back_inserter(words));
    std::ranges::copy(extra, std::back_inserter(words));
    return shell_line(words);
  }

  [[nodiscard]] Words ways_to_accept(const GateReport& report) const {
    using enum GateCheck::Kind;
    Words ways;
    Words extra;
    for (const GatedJob& job : report.jobs) {
      if (job.status != GateStatus::kFailed) continue;
      const bool differs =
          job.failed(kGrowth) != nullptr || job.failed(kSetupChanged) != nullptr || job.failed(kNoBaseline) != nullptr;
      if (differs && extra.empty()) extra.emplace_back("--update-baseline");
      const GateCheck* budget = job.failed(kBudget);
      if (budget == nullptr) continue;
      const std::string enough = fmt::format("{}MiB", ceil_div(budget->value, kMiB));
      if (options_.config.empty()) {
        extra.insert(extra.end(), {"--max-peak", enough});
      } else {
        ways.push_back(fmt::format(R"(# In {}, give {} "max_peak": "{}")", options_.config, job.name, enough));
      }
    }
    if (!extra.empty()) ways.push_back(command_with(extra));
    return ways;
  }

  const Options& options_;
  const CLI::App& command_;
  std::vector<Entry> entries_;
  Baseline baseline_;
  bool borrows_name_ = false;
};

void run_gate(Options& options, const CLI::App& command, const Console& console) {
  const GateReport report = GateRun(options, command).run();
  options.outputs.show([&] { return render_terminal(report, console.colour); }, console);
  options.outputs.deliver("--json", [&] { return render_json(report); }, console);
  options.outputs.deliver("--markdown", [&] { return render_markdown(report); }, console);
  exit_with(std::array{kDone, kCannotTell, kFailed, kBadInput}.at(static_cast<std::size_t>(report.status())));
}

}  // namespace

void add_gate(CLI::App& app, const Console& console) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("gate", "Fail a build whose job does not fit, is over budget or has grown");
  add_model(command, options->given.model)->required(false);
  CLI::Option* config =
      command.add_option("--config", options->config, "Several jobs, in place of the model")->type_name("FILE");
  // An unset variable in a CI script must not switch the check off.
  const auto is_a_path = [](const std::string& path) { return path.empty() ? "the path is empty" : ""; };
  command.add_option("--baseline", options->baseline, "The committed figures to measure growth against")
      ->check(is_a_path)
      ->type_name("FILE");
  CLI::Option* update =
      command.add_flag("--update-baseline", options->update, "Write the present figures to the baseline");
  command.add_flag("--prune-baseline", options->prune, "With that, remove every job that this run does not have")
      ->needs(update);
  command.add_option("--name", options->given.name, "The job's name in a baseline that holds several")
      ->type_name("NAME")
      ->excludes(config);
  options->given.add_options(command);
  options->outputs.offer(command, "--json", "The whole result");
  options->outputs.offer(command, "--markdown", "The report, for GitHub's job summary");
  command.callback([options, &command, &console] { run_gate(*options, command, console); });
}

}  // namespace memcast::cli
