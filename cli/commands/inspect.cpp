#include "estimator/inspect.h"

#include <memory>

#include "cli/commands/commands.h"
#include "cli/options/outputs.h"

namespace memcast::cli {
namespace {

struct InspectCommand {
  std::string model;
  Job job;
  bool graph = false;
  bool operators = false;
  Outputs outputs;
};

void run_inspect(const InspectCommand& options, const CLI::App& command, const Console& console) {
  if (options.operators) {
    console.out << (options.model.empty() ? list_operators() : list_operators(options.model, options.job));
    return;
  }
  if (options.model.empty()) throw CLI::RequiredError("model");
  options.outputs.check({options.model, options.job.inputs.file});
  if (!options.graph && !options.outputs.wants("--dot")) {
    console.out << summarize(options.model, options.job, job_words(command));
    return;
  }
  Job job = options.job;
  if (command.count("--steps") == 0) job.step.steps = 1;
  const GraphListing listing = list_graph(options.model, job);
  if (options.graph) options.outputs.show([&] { return listing.table; }, console);
  options.outputs.deliver("--dot", [&] { return listing.dot; }, console);
}

}  // namespace

void add_inspect(CLI::App& app, const Console& console) {
  const auto options = std::make_shared<InspectCommand>();
  CLI::App& command = *app.add_subcommand("inspect", "Show a model file's arguments, weights and operators");
  add_model(command, options->model)->required(false);
  add_job_options(command, options->job);
  command.add_flag("--graph", options->graph, "List the operators that run, with shapes, bytes and last use");
  options->outputs.offer(command, "--dot", "The graph, for Graphviz");
  command
      .add_flag("--operators", options->operators,
                "List the CUDA kernels by how well memcast knows them: all, or the job's")
      ->excludes("--graph", "--dot");
  command.callback([options, &command, &console] {
    take_allocator_from_environment(command, options->job);
    run_inspect(*options, command, console);
  });
}

}  // namespace memcast::cli
