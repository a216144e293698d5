#include "cli/commands.h"

namespace memcast::cli {

void add_job_options(CLI::App& command, Job& job) {
  add_workload_options(command, job);
  add_text(
      command, "--gpu", "CARD", [&job](const std::string& name) { job.card = find_card(name); },
      "`memcast gpus` lists them")
      ->default_str(job.card.key)
      ->group(kJobGroup);
}

}  // namespace memcast::cli
