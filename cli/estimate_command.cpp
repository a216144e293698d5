#include <memory>

#include "cli/commands.h"
#include "estimator/estimate.h"

namespace memcast::cli {
namespace {

struct Options {
  std::string model;
  Job job;
  std::string json;
  std::string csv;
};

void run_estimate(const Options& options, const Console& console) {
  check_destinations(options.model, {options.json, options.csv});
  const Profile profile = estimate(options.model, options.job);
  if (options.json != kStandardOutput && options.csv != kStandardOutput) {
    console.out << render_terminal(profile, console.colour);
  }
  if (!options.json.empty()) deliver(options.json, render_json(profile), console);
  if (!options.csv.empty()) deliver(options.csv, render_csv(profile), console);
}

}  // namespace

void add_estimate(CLI::App& app, const Console& console) {
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("estimate", "Predict a job's memory, and whether it fits");
  add_job_options(command, options->model, options->job);
  command
      .add_option_function<std::string>(
          "--usable-memory", [options](const std::string& size) { options->job.usable_memory = parse_bytes(size); },
          "What the allocator may take, as 8GiB, 500MB or bytes. By default the card's total, less the CUDA context "
          "and the cuDNN allowance")
      ->type_name("SIZE");
  add_choice(command, "--boundaries", options->job.step.boundaries, kBoundaries,
             "Every leaf module, or only those with parameters or buffers");
  command.add_option("--json", options->json, "Write the whole profile; - for standard output")->type_name("FILE");
  command.add_option("--csv", options->csv, "The same as one table")->type_name("FILE");
  command.callback([options, &console] { run_estimate(*options, console); });
}

}  // namespace memcast::cli
