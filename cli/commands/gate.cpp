#include <fmt/format.h>

#include <memory>

#include "cli/commands/commands.h"
#include "cli/options/gate_config.h"
#include "cli/options/outputs.h"
#include "search/gating.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

constexpr const char* kRulesGroup = "Rules";

/// A job and its rules, from the command line or from a configuration.
struct Entry {
  std::string name;
  Subject subject;
  Job job;
  GateRules rules;

  void add_options(CLI::App& command) {
    add_job_options(command, job);
    subject.add_to(command, job);
    const std::vector<CLI::Option*> options{
        add_text(
            command, "--max-peak", "SIZE", [this](const std::string& text) { rules.max_peak = parse_budget(text); },
            "Fail if the peak is above this size or share of the card: 8GiB or 90%"),
        add_text(
            command, "--max-growth", "PERCENT",
            [this](const std::string& text) { rules.max_growth = parse_percent(text); },
            "Fail if the peak is more than this above the baseline, or a server's tokens are more than this below it")
            ->default_str("0%"),
        command.add_option("--min-kv-tokens", rules.min_kv_tokens, "Fail if a server's cache holds fewer tokens")
            ->check(CLI::PositiveNumber)
            ->type_name("N"),
        add_headroom(command, job),
        add_choice(command, "--metric", rules.metric, kMetrics,
                   "The figure to judge. By default device for --max-peak, and allocated for --max-growth"),
        command.add_flag("--allow-approximate", rules.allow_approximate,
                         "Judge an approximate estimate like any other, instead of exiting with code 3")};
    for (CLI::Option* option : options) option->group(kRulesGroup);
  }
};

struct GateCommand {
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
    if (describes_job(*option) || option->get_group() == kRulesGroup) {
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
std::vector<Entry> read_entries(GateCommand& options, const CLI::App& command) {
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
    entries[index].subject = {job.model, {job.command, std::filesystem::path(options.config).parent_path()}};
    const auto in_job = [&](const char* cause) {
      return fmt::format("{}, job {}: {}", options.config, job.name, cause);
    };
    CLI::App parser;
    entries[index].add_options(parser);
    Words words = as_words(job.options);
    try {
      parser.parse(Words(words.rbegin(), words.rend()));
      entries[index].subject.check(parser, entries[index].job);
      take_allocator_from_environment(parser, entries[index].job);
    } catch (const CLI::ParseError& error) {
      throw BadInput(in_job(error.what()), "`memcast gate --help` lists what each option takes.");
    } catch (const BadInput& error) {
      throw BadInput(in_job(error.what()), error.next_step());
    }
  }
  return entries;
}

/// This command without its outputs, and with `extra`, which may replace --max-peak.
std::string gate_command_with(const Subject& subject, const CLI::App& command, const Words& extra) {
  GateConfig::Options given = entry_options(command);
  for (const char* flag : {"--config", "--name", "--baseline"}) given[flag] = command.get_option(flag)->results();
  if (std::ranges::count(extra, "--max-peak") > 0) given.erase("--max-peak");
  Words words = as_words(given);
  std::ranges::copy(extra, std::back_inserter(words));
  return "memcast gate " + shell_line(subject.with(words));
}

void run_gate_command(GateCommand& options, const CLI::App& command, const Console& console) {
  if (options.config.empty() == (options.given.subject.model.empty() && !options.given.subject.is_command())) {
    throw BadInput("the gate takes either a model, a command or --config", "`memcast gate --help` lists the options.");
  }
  if (options.config.empty()) {
    options.given.subject.check(command, options.given.job);
    take_allocator_from_environment(command, options.given.job);
  }
  const std::vector<Entry> entries =
      options.config.empty() ? std::vector{options.given} : read_entries(options, command);
  GateRequest request{
      .config = options.config,
      .baseline = options.baseline,
      .update = options.update,
      .prune = options.prune,
      .command_with = [&](const Words& extra) { return gate_command_with(options.given.subject, command, extra); }};
  Words inputs{options.config, options.baseline};
  for (const Entry& entry : entries) {
    std::ranges::copy(entry.subject.files(entry.job), std::back_inserter(inputs));
    request.entries.push_back(
        {entry.name.empty() ? usual_name(entry.subject.model, entry.subject.script.words) : entry.name,
         !entry.name.empty(), [&entry] { return entry.subject.open(entry.job); }, entry.job, entry.rules});
  }
  options.outputs.check(inputs);

  const GateReport report = run_gate(std::move(request));
  options.outputs.show([&] { return render_terminal(report, console.colour); }, console);
  options.outputs.deliver("--json", [&] { return render_json(report); }, console);
  options.outputs.deliver("--markdown", [&] { return render_markdown(report); }, console);
  exit_with(std::array{kDone, kCannotTell, kFailed, kBadInput}.at(static_cast<std::size_t>(report.status())));
}

}  // namespace

void add_gate(CLI::App& app, const Console& console, const Subject& given) {
  const auto options = std::make_shared<GateCommand>();
  CLI::App& command = *app.add_subcommand("gate", "Fail a CI build if a job does not fit, is over budget or has grown");
  options->given.subject = given;
  CLI::Option* config =
      command.add_option("--config", options->config, "A JSON file that lists the jobs to check")->type_name("FILE");
  // An unset variable in a CI script must not switch the check off.
  const auto is_a_path = [](const std::string& path) { return path.empty() ? "the path is empty" : ""; };
  command.add_option("--baseline", options->baseline, "The committed figures to measure growth against")
      ->check(is_a_path)
      ->type_name("FILE");
  CLI::Option* update =
      command.add_flag("--update-baseline", options->update, "Write the present figures to the baseline");
  command.add_flag("--prune-baseline", options->prune, "Also remove the baseline's jobs that are not in this run")
      ->needs(update);
  command.add_option("--name", options->given.name, "The job's name in a baseline that holds several")
      ->type_name("NAME")
      ->excludes(config);
  options->given.add_options(command);
  options->outputs.offer(command, "--json", "The whole result");
  options->outputs.offer(command, "--markdown", "The report, for GitHub's job summary");
  command.callback([options, &command, &console] { run_gate_command(*options, command, console); });
}

}  // namespace memcast::cli
