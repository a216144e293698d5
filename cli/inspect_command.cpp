#include <memory>

#include "cli/commands.h"
#include "estimator/estimate.h"

namespace memcast::cli {
namespace {

struct Options {
  std::string model;
  Job job{.step = {.steps = 1}};
  bool graph = false;
  std::string dot;
};

void run_inspect(const Options& options, const Console& console) {
  check_destinations(options.model, {options.dot});
  if (!options.graph && options.dot.empty()) {
    console.out << summarize(options.model);
    return;
  }
  const GraphListing listing = list_graph(options.model, options.job);
  if (options.graph && options.dot != kStandardOutput) console.out << listing.table;
  if (!options.dot.empty()) deliver(options.dot, listing.dot, console);
}

}  // namespace

void add_inspect(CLI::App& app, const Console& console) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("inspect", "Show what a model takes, or its dataflow graph");
  add_job_options(command, options->model, options->job);
  command.add_flag("--graph", options->graph, "List the operators that run, with shapes, bytes and last use");
  command.add_option("--dot", options->dot, "Write the graph for Graphviz; - for standard output")->type_name("FILE");
  command.callback([options, &console] { run_inspect(*options, console); });
}

}  // namespace memcast::cli
