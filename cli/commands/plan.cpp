#include <fmt/format.h>

#include <memory>

#include "cli/commands/commands.h"
#include "cli/options/outputs.h"
#include "report/search/plan_page.h"
#include "script/command_source.h"
#include "script/hub/hub_source.h"
#include "search/plan/model_layouts.h"
#include "search/plan/planning.h"
#include "search/workers.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

constexpr std::int64_t kMostCardsOfMachine = 16;
constexpr std::array kPlanned{
    "--fsdp", "--replicas", "--tensor-parallel", "--context-parallel", "--accumulate", "--gradient-checkpointing"};

struct PlanCommand {
  Subject subject;
  Job job;
  std::vector<TriedName> choices;
  std::optional<int> cards;
  std::optional<Bytes> link;
  std::optional<Bytes> network;
  std::size_t jobs = Workers::most_at_once();
  Outputs outputs;
};

Candidates candidates_of_script(const PlanCommand& options) {
  Job job = options.job;
  if (options.cards > kMostCardsOfMachine)
    throw BadInput("for a script, --cards is the number in one machine", "Give the launcher the number of machines.");
  job.script.cards = options.cards;
  bool searches_batch = has_placeholder(options.subject.script, "B") && !job.inputs.dimensions.contains("B");
  for (const TriedName& choice : options.choices) searches_batch = searches_batch && choice.name != "B";
  if (options.choices.empty())
    throw BadInput("there is nothing to try", "Give --try NAME=A,B, and put {NAME} into the command.");
  Candidates candidates = combinations_of(options.choices, job, searches_batch);
  Job sample = candidates.all.front().job;
  if (searches_batch) sample.inputs.dimensions["B"] = 1;
  std::ignore = filled_in(options.subject.script, sample);  // It refuses a name that the command lacks.
  return candidates;
}

Candidates candidates_of_model(const PlanCommand& options) {
  if (!options.subject.is_configuration()) {
    throw BadInput("plan is for a script or a Hugging Face model",
                   "For a model file, use `memcast fit` or `memcast advise`.");
  }
  if (!options.choices.empty())
    throw BadInput("--try is for a script", "Leave it out: a model's layouts are all searched.");
  if (!options.cards || options.job.step.mode != Mode::kTrain) {
    throw BadInput("a model's plan is for training on a number of cards",
                   "Give --cards N, and --input-shape with the global batch.");
  }
  const std::vector<std::int64_t> shape = shape_of_tokens(options.job.inputs);
  return layouts_of_model(options.job, *options.cards, shape[0], shape[1]);
}

/// With the options that were given, and those of the layout.
std::string estimate_command(const Subject& subject, const CLI::App& command, const Job& job) {
  Words words = job_words(command, {"--input-shape", "--dimension", "--headroom"});
  Subject filled = subject;
  if (subject.is_command()) {
    filled.script = filled_in(subject.script, job);
    if (job.script.cards) words.insert(words.end(), {"--cards", std::to_string(*job.script.cards)});
  } else {
    words.insert(words.end(), {"--input-shape", job.inputs.shapes.front()});
    if (!job.hub.fsdp.empty()) words.insert(words.end(), {"--fsdp", job.hub.fsdp});
    for (const auto& [flag, count] : {std::pair("--replicas", job.hub.replicas),
                                      {"--tensor-parallel", job.hub.tensor_parallel},
                                      {"--context-parallel", job.hub.context_parallel},
                                      {"--accumulate", job.step.accumulate}}) {
      if (count > 1) words.insert(words.end(), {flag, std::to_string(count)});
    }
    if (job.hub.gradient_checkpointing) words.emplace_back("--gradient-checkpointing");
  }
  return "memcast estimate " + shell_line(filled.with(words));
}

void run_plan(const PlanCommand& options, const CLI::App& command, const Console& console) {
  const Subject& subject = options.subject;
  options.outputs.check(subject.files(options.job));
  Rates rates = rates_of(options.job.card);
  if (options.link) rates.within_machine = static_cast<double>(*options.link);
  if (options.network) rates.between_machines = static_cast<double>(*options.network);
  const PlanReport report = plan({
      .job = subject.is_command() ? shell_line(subject.script.words) : subject.model,
      .candidates = subject.is_command() ? candidates_of_script(options) : candidates_of_model(options),
      .rates = rates,
      .most_at_once = options.job.script.permissions.writes ? 1 : options.jobs,  // They would write the same files.
      .open = [&] { return subject.open(options.job); },
      .command_of = [&](const Job& job) { return estimate_command(subject, command, job); },
      .on_result =
          [&](const PlannedLayout& layout) { console.err << printable(describe(layout)) << '\n'
                                                         << std::flush; },
  });
  options.outputs.show([&] { return render_terminal(report, console.colour); }, console);
  options.outputs.deliver("--json", [&] { return render_json(report); }, console);
  options.outputs.deliver("--html", [&] { return render_html(report); }, console);
  if (report.layouts.front().fits) return;
  if (std::ranges::any_of(report.layouts, &PlannedLayout::cannot_tell)) exit_with(kCannotTell);
  exit_with(report.layouts.front().profile ? kFailed : kBadInput);
}

void add_bandwidth(CLI::App& command, const std::string& flag, std::optional<Bytes>& bandwidth,
                   const std::string& help) {
  const auto take = [&bandwidth, flag](std::string_view text) {
    bandwidth = parse_bytes(text.substr(0, text.rfind("/s")));
    if (bandwidth < kMiB)
      throw BadInput(fmt::format("{} is too small for {}", text, flag), "Give bytes a second, as in 50GB.");
  };
  add_text(command, flag, "SIZE", take, help);
}

}  // namespace

void add_plan(CLI::App& app, const Console& console, const Subject& given) {
  const auto options = std::make_shared<PlanCommand>();
  options->job.headroom = kPlanningHeadroom;
  CLI::App& command = *app.add_subcommand("plan", "Find the options or the layout that fits and wastes least");
  add_job_options(command, options->job);
  options->subject = given;
  options->subject.add_to(command, options->job);
  Subject::leave_out_files(command);
  command.remove_option(command.get_option("--cards"));
  for (const char* flag : kPlanned) command.remove_option(command.get_option(flag));
  add_repeated(
      command, "--try", "NAME=A,B",
      [options](const std::string& text) { options->choices.push_back(parse_tried_name(text)); },
      "The texts to try in place of {NAME} in the command");
  command.add_option("--cards", options->cards, "For a model, all the cards. For a script, those of one machine")
      ->check(CLI::Range(1, 1 << 16))
      ->type_name("N");
  add_headroom(command, options->job);
  add_bandwidth(command, "--link-bandwidth", options->link,
                "What a card sends in a second within its machine, as 450GB");
  add_bandwidth(command, "--network-bandwidth", options->network,
                "What a card sends in a second to other machines, as 50GB");
  command
      .add_option("--jobs", options->jobs,
                  "How many layouts to run at once. By default as many as there are cores and memory for")
      ->check(CLI::Range(1, 1024))
      ->type_name("N");
  options->outputs.offer(command, "--json", "Every layout, the best first");
  options->outputs.offer(command, "--html", "A page that plots memory against the bound, with each layout's report");
  command.callback([options, &command, &console] {
    options->subject.check(command, options->job);
    take_allocator_from_environment(command, options->job);
    run_plan(*options, command, console);
  });
}

}  // namespace memcast::cli
