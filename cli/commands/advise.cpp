#include <fmt/format.h>
#include <fmt/ranges.h>

#include <memory>
#include <ranges>

#include "cli/commands/commands.h"
#include "cli/options/outputs.h"
#include "search/advising.h"
#include "search/workers.h"

namespace memcast::cli {
namespace {

struct AdviseCommand {
  Subject subject;
  Job job;
  AdviceOptions advice;
  Outputs outputs;

  void rule_out(const std::string& text) {
    const auto names = std::views::keys(kRemedyKinds);
    for (const std::string_view name : split(text, ',')) {
      const auto* kind = std::ranges::find(kRemedyKinds, lowercase(trim(name)), &Named<RemedyKind>::first);
      if (kind == kRemedyKinds.end()) {
        throw BadInput(fmt::format("'{}' is not a kind of change", name),
                       fmt::format("--without takes {}.", fmt::join(names, ", ")));
      }
      advice.ruled_out.insert(kind->second);
    }
  }
};

/// The plan's options take the place of those that were given.
std::vector<std::string> command_of(const AdviceReport& report, const Subject& subject, const CLI::App& command) {
  std::vector<std::string> changed = report.heavier.value_or(HeavierJob()).options;
  for (const Change& change : report.plan.changes)
    changed.insert(changed.end(), change.options.begin(), change.options.end());
  std::set<std::string> flags;
  for (const std::string& word : changed) flags.insert(word.substr(0, word.find('=')));
  std::vector<std::string> words = job_words(command, flags);
  words.insert(words.end(), changed.begin(), changed.end());
  words = subject.with(words);
  words.insert(words.begin(), {"memcast", "estimate"});
  return words;
}

void run_advise(const AdviseCommand& options, const CLI::App& command, const Console& console) {
  options.outputs.check(options.subject.files(options.job));
  const OpenSource open = [&] { return options.subject.open(options.job); };
  // A script has too few changes to share out, and a module is already in a fork of the user's process.
  const bool has_helper = Workers::most_at_once() > 1 && !options.subject.is_command() && !options.subject.open_module;
  AdviceReport report = has_helper ? advise_side_by_side(open, options.job, options.advice)
                                   : advise(*open(), options.job, options.advice);
  report.command = command_of(report, options.subject, command);
  options.outputs.show([&] { return render_terminal(report, console.colour); }, console);
  options.outputs.deliver("--json", [&] { return render_json(report); }, console);
  if (!report.fits(report.plan)) exit_with(kFailed);
  if (report.profile.grows_without_end()) exit_with(kCannotTell);
}

}  // namespace

void add_advise(CLI::App& app, const Console& console, const Subject& given) {
  const auto options = std::make_shared<AdviseCommand>();
  options->job.headroom = kPlanningHeadroom;
  CLI::App& command = *app.add_subcommand("advise", "Find the cheapest changes that make a job fit");
  add_job_options(command, options->job);
  options->subject = given;
  options->subject.add_to(command, options->job);
  CLI::Option* headroom = add_headroom(command, options->job);
  add_text(
      command, "--max-peak", "SIZE",
      [options](const std::string& size) { options->advice.max_peak = parse_bytes(size); },
      "Make the device total fit this budget, instead of the card")
      ->excludes(headroom)
      ->excludes("--usable-memory");
  add_repeated(
      command, "--without", "KINDS", [options](const std::string& kinds) { options->rule_out(kinds); },
      fmt::format("Changes not to consider: {}", fmt::join(std::views::keys(kRemedyKinds), ", ")));
  options->outputs.offer(command, "--json", "The plan, and each change alone");
  command.callback([options, &command, &console] {
    options->subject.check(command, options->job);
    take_allocator_from_environment(command, options->job);
    run_advise(*options, command, console);
  });
}

}  // namespace memcast::cli
