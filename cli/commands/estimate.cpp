#include <memory>

#include "cli/commands/commands.h"
#include "cli/options/outputs.h"
#include "search/unstated.h"
#include "snapshot/from_prediction.h"

namespace memcast::cli {

void add_estimate(CLI::App& app, const Console& console, const Subject& given) {
  struct Options {
    Subject subject;
    Job job;
    ProfileOutputs outputs;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("estimate", "Predict a job's memory, and whether it fits");
  add_job_options(command, options->job);
  options->subject = given;
  options->subject.add_to(command, options->job);
  options->outputs.offer_all(command);
  options->outputs.offer(command, "--snapshot", "The prediction as a snapshot, which PyTorch's memory_viz opens");
  command.callback([options, &command, &console] {
    options->subject.check(command, options->job);
    take_allocator_from_environment(command, options->job);
    options->outputs.check(options->subject.files(options->job));
    const Source& source = *options->subject.open(options->job).release();  // Freeing it would only delay the exit.
    const Profile profile = estimate(source, options->job);
    options->outputs.deliver_all(profile, console);
    options->outputs.deliver(
        "--snapshot", [&] { return to_pickle(predict_snapshot(source, options->job, profile)); }, console);
  });
}

}  // namespace memcast::cli
