#include "estimator/estimate.h"

#include <memory>

#include "cli/commands/commands.h"
#include "cli/options/outputs.h"

namespace memcast::cli {

void add_estimate(CLI::App& app, const Console& console) {
  struct Options {
    std::string model;
    Job job;
    ProfileOutputs outputs;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("estimate", "Predict a job's memory, and whether it fits");
  add_model(command, options->model);
  add_job_options(command, options->job);
  options->outputs.offer_all(command);
  command.callback([options, &command, &console] {
    take_allocator_from_environment(command, options->job);
    options->outputs.check({options->model, options->job.inputs.file});
    const Estimator& estimator = *new Estimator(options->model, options->job);  // Freeing it would only delay the exit.
    options->outputs.deliver_all(estimator.estimate(options->job), console);
  });
}

}  // namespace memcast::cli
