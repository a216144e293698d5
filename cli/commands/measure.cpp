// The commands that run a job on a real card: measure and validate.
#include <cstdlib>
#include <memory>

#include "cli/commands/commands.h"
#include "cli/commands/measuring_process.h"
#include "cli/options/outputs.h"
#include "estimator/file/file_source.h"
#include "estimator/search/worst_case.h"
#include "report/render.h"

namespace memcast::cli {
namespace {

template <class Forms>
struct MeasureCommand {
  std::string model;
  Job job;
  MonitorChoice monitor;
  Forms outputs;
  std::optional<std::string> cudnn;  ///< That it was measured with.

  void add_to(CLI::App& command) {
    add_model(command, model);
    add_measuring_options(command, job, monitor);
    outputs.offer_all(command);
  }

  /// Also makes the card that it found the job's.
  Profile measure(const CLI::App& command) {
    outputs.check({model, job.inputs.file});
    take_allocator_from_environment(command, job);
    if (command.count("--allocator") > 0) std::ranges::for_each(kAllocatorVariables, unsetenv);  // The option wins.
    std::vector<std::string> words = job_words(command, {"--allocator"});
    if (!job.allocator.empty()) words.insert(words.end(), {"--allocator", job.allocator});
    Profile profile = measure_in_process_of_its_own(model, words);
    if (const auto& measured = profile.measurement; measured && measured->device.cudnn != "none")
      cudnn = measured->device.cudnn;
    job.card =
        card_of(profile.measurement.value_or(Measurement()).device, profile.setup.total_bytes, profile.peak.context);
    profile.setup.gpu = job.card.key;
    return profile;
  }
};

}  // namespace

void add_measure(CLI::App& app, const Console& console) {
  const auto options = std::make_shared<MeasureCommand<ProfileOutputs>>();
  CLI::App& command = *app.add_subcommand("measure", "Run a job on this machine's GPU, and record its memory");
  options->add_to(command);
  options->outputs.offer_axis(command);
  command.callback([options, &command, &console] { options->outputs.deliver_all(options->measure(command), console); });
}

void add_validate(CLI::App& app, const Console& console) {
  const auto options = std::make_shared<MeasureCommand<ComparisonOutputs>>();
  CLI::App& command = *app.add_subcommand("validate", "Measure a job, predict it for the same card, and compare");
  options->add_to(command);
  options->outputs.offer(command, "--measured", "The measured profile, as JSON");
  options->outputs.offer(command, "--predicted", "The predicted profile, as JSON");
  command.callback([options, &command, &console] {
    Profile measured = options->measure(command);
    options->outputs.deliver("--measured", [&] { return render_json(measured); }, console);
    options->job.step.runtime = Runtime::kScript;  // The only one that is predicted. The comparison says so.
    options->job.step.steps = measured.setup.steps;
    options->job.cudnn = options->cudnn;
    Profile predicted = worst_profile(FileSource(options->model, options->job), options->job);
    predicted.setup.cudnn.reset();  // It is no choice that sets the two apart.
    options->outputs.deliver("--predicted", [&] { return render_json(predicted); }, console);
    options->outputs.judge(std::move(measured), std::move(predicted), console);
  });
}

}  // namespace memcast::cli
