#include <fmt/format.h>

#include <memory>

#include "cli/commands/commands.h"
#include "cli/options/outputs.h"
#include "search/sizes/sizing.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

struct FitCommand {
  Subject subject;
  Job job;
  std::int64_t unit = 1;
  std::string swept;
  std::vector<std::int64_t> sizes;
  Outputs outputs;

  void set_sweep(const std::string& text) {
    const std::vector<std::string_view> sides = split(text, '=');
    swept = trim(sides.front());
    for (const std::string_view size : split(sides.back(), ',')) {
      sizes.push_back(to_number<std::int64_t>(trim(size)).value_or(-1));
    }
    if (sides.size() != 2 || swept.empty() || std::ranges::min(sizes) < 0) {
      throw BadInput(fmt::format("'{}' is not a sweep", text), "Write it as --sweep B=1,2,4,8.");
    }
  }
};

void run_fit(const FitCommand& options, const Console& console) {
  options.outputs.check(options.subject.files(options.job));
  const std::unique_ptr<Source> source = options.subject.open(options.job);
  if (options.swept.empty() && !source->can_vary().sizes) {
    throw BadInput("the command has no {B} to search",
                   "Put it where the size goes: --batch-size {B}. For the fewest cards, write --nproc-per-node {N}");
  }
  const FitReport report = options.swept.empty() ? fit(*source, options.job, options.unit)
                                                 : sweep(*source, options.job, options.swept, options.sizes);
  options.outputs.show([&] { return render_terminal(report, console.colour); }, console);
  options.outputs.deliver("--json", [&] { return render_json(report); }, console);
  if (!report.is_sweep && !report.largest && !report.fewest_cards) exit_with(kFailed);
  if (report.profile.grows_without_end()) exit_with(kCannotTell);
}

}  // namespace

void add_fit(CLI::App& app, const Console& console, const Subject& given) {
  const auto options = std::make_shared<FitCommand>();
  options->job.headroom = kPlanningHeadroom;
  CLI::App& command = *app.add_subcommand(
      "fit", "Find the largest batch that fits (B in a shape, {B} in a command), or the fewest cards ({N})");
  add_job_options(command, options->job);
  options->subject = given;
  options->subject.add_to(command, options->job);
  add_headroom(command, options->job);
  CLI::Option* unit = command.add_option("--multiple-of", options->unit, "Try only multiples of this number")
                          ->check(CLI::Range(1, 1'000'000))
                          ->type_name("");
  command
      .add_option("--requests", options->job.requests, "For a server: how many of the full length it must hold at once")
      ->check(CLI::Range(1, 1'000'000))
      ->type_name("N");
  add_text(
      command, "--sweep", "B=1,2,4", [options](const std::string& text) { options->set_sweep(text); },
      "Try these sizes, and list the cards that each fits on")
      ->excludes(unit);
  options->outputs.offer(command, "--json", "The answer, and every size that was tried");
  command.callback([options, &command, &console] {
    options->subject.check(command, options->job);
    take_allocator_from_environment(command, options->job);
    run_fit(*options, console);
  });
}

}  // namespace memcast::cli
