// The commands that run a job on a real card: measure and validate.
#include <cstdlib>
#include <memory>

#include "cli/commands/commands.h"
#include "cli/commands/measuring_process.h"
#include "cli/options/outputs.h"
#include "report/render.h"
#include "script/command_source.h"
#include "script/measuring.h"
#include "search/worst_case.h"

namespace memcast::cli {
namespace {

template <class Forms>
struct MeasureCommand {
  Subject subject;
  Job job;
  MonitorChoice monitor;
  Forms outputs;
  std::optional<std::string> cudnn;  ///< That it was measured with.

  void add_to(CLI::App& command, const Subject& given) {
    add_measuring_options(command, job, monitor);
    subject = given;
    subject.add_to(command, job);
    outputs.offer_all(command);
  }

  [[nodiscard]] Profile measure_file(const CLI::App& command) const {
    if (command.count("--allocator") > 0) std::ranges::for_each(kAllocatorVariables, unsetenv);  // The option wins.
    Words words = job_words(command, {"--allocator"});
    if (!job.allocator.empty()) words.insert(words.end(), {"--allocator", job.allocator});
    return measure_in_process_of_its_own(subject.model, words);
  }

  /// Also makes the card that it found the job's.
  Profile measure(const CLI::App& command) {
    subject.check(command, job);
    if (subject.is_configuration())
      throw BadInput("a configuration cannot be measured", "Measure your script: -- python train.py");
    outputs.check(subject.files(job));
    take_allocator_from_environment(command, job);
    Profile profile =
        subject.is_command() ? measure_script(filled_in(subject.script, job), job) : measure_file(command);
    if (const auto& measured = profile.measurement; measured && measured->device.cudnn != "none")
      cudnn = measured->device.cudnn;
    job.card =
        card_of(profile.measurement.value_or(Measurement()).device, profile.setup.total_bytes, profile.peak.context);
    profile.setup.gpu = job.card.key;
    return profile;
  }
};

}  // namespace

void add_measure(CLI::App& app, const Console& console, const Subject& given) {
  const auto options = std::make_shared<MeasureCommand<ProfileOutputs>>();
  CLI::App& command = *app.add_subcommand("measure", "Run a job on this machine's GPU, and record its memory");
  options->add_to(command, given);
  options->outputs.offer_axis(command);
  command.callback([options, &command, &console] { options->outputs.deliver_all(options->measure(command), console); });
}

void add_validate(CLI::App& app, const Console& console, const Subject& given) {
  const auto options = std::make_shared<MeasureCommand<ComparisonOutputs>>();
  CLI::App& command = *app.add_subcommand("validate", "Measure a job, predict it for the same card, and compare");
  options->add_to(command, given);
  options->outputs.offer(command, "--measured", "The measured profile, as JSON");
  options->outputs.offer(command, "--predicted", "The predicted profile, as JSON");
  command.callback([options, &command, &console] {
    Profile measured = options->measure(command);
    options->outputs.deliver("--measured", [&] { return render_json(measured); }, console);
    if (!options->subject.is_command()) {
      if (!fuses(options->job.step.runtime)) options->job.step.runtime = Runtime::kScript;
      options->job.step.steps = measured.setup.steps;
      options->job.cudnn = options->cudnn;
    }
    Profile predicted = worst_profile(*options->subject.open(options->job), options->job);
    predicted.setup.cudnn.reset();  // It is no choice that sets the two apart.
    options->outputs.deliver("--predicted", [&] { return render_json(predicted); }, console);
    options->outputs.judge(std::move(measured), std::move(predicted), console);
  });
}

}  // namespace memcast::cli
