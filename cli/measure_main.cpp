// The measuring executable. `memcast measure` starts it, since the phantom device and real CUDA cannot share a
// process. It takes the job's options, and prints the profile as JSON.
#include <cstdlib>
#include <iostream>
#include <span>

#include "cli/common/options.h"
#include "report/render.h"
#include "support/activity.h"
#include "support/process/watchdog.h"
#include "validate/measure.h"

namespace memcast::cli {
namespace {

int run(std::vector<std::string> arguments) {
  std::string model;
  Workload workload;
  MonitorChoice monitor;
  CLI::App app("Prints a measured profile as JSON. `memcast measure` starts this program.", "memcast-measure");
  add_model(app, model);
  add_measuring_options(app, workload, monitor);
  app.callback([&] { std::cout << render_json(measure(model, workload, {monitor.sampling_interval()})); });
  return run_command_line(app, std::move(arguments), {.out = std::cout, .err = std::cerr});
}

}  // namespace
}  // namespace memcast::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only a fault in the options' set-up throws.
  memcast::Watchdog::allow();
  memcast::Activity::show_on_terminal();
  const std::span words(argv, static_cast<std::size_t>(argc));
  memcast::exit_at_once(memcast::cli::run({words.begin() + 1, words.end()}));  // CUDA's own exit handlers are slow.
}
