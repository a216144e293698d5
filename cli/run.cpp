#include "cli/run.h"

#include <torch/version.h>

#include <utility>

#include "cli/commands/commands.h"

namespace memcast::cli {

int run(std::vector<std::string> arguments, const Console& console, const OpenModule& open_module) {
  CLI::App app("Predicts the GPU memory of a PyTorch job, without a GPU.", "memcast");
  app.set_version_flag("--version", "memcast " MEMCAST_VERSION ", with LibTorch " TORCH_VERSION);
  app.require_subcommand(1);
  const Subject given{.script = {take_command(arguments)}, .open_module = open_module};
  for (const auto add : {add_estimate, add_fit, add_advise, add_gate}) add(app, console, given);
  for (const auto add : {add_inspect, add_strip}) add(app, console);
  for (const auto add : {add_measure, add_validate}) add(app, console, given);
  for (const auto add : {add_compare, add_report, add_gpus}) add(app, console);
  return run_command_line(app, std::move(arguments), console);
}

}  // namespace memcast::cli
