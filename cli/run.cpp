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
  for (const auto add : {add_estimate, add_fit, add_advise, add_plan, add_gate}) add(app, console, given);
  for (const auto add : {add_inspect, add_strip}) add(app, console);
  for (const auto add : {add_measure, add_validate}) add(app, console, given);
  for (const auto add : {add_compare, add_report, add_gpus}) add(app, console);
  app.footer(  // Set last, or each command would inherit it.
      "Examples:\n"
      "  memcast estimate --gpu t4 -- python train.py\n"
      "  memcast estimate model.pt2 --input-shape 8x1024 --gpu t4\n"
      "  memcast estimate hf:openai-community/gpt2 --input-shape 4x1024 --gpu t4");
  return run_command_line(app, std::move(arguments), console);
}

}  // namespace memcast::cli
