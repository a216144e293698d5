#include "cli/commands.h"
#include "support/shares.h"

namespace memcast::cli {

void add_job_options(CLI::App& command, Job& job) {
  add_workload_options(command, job);
  add_text(
      command, "--gpu", "CARD", [&job](const std::string& name) { job.card = find_card(name); },
      "`memcast gpus` lists them")
      ->default_str(job.card.key)
      ->group(kJobGroup);
}

CLI::Option* add_headroom(CLI::App& command, Job& job) {
  const auto take = [&job](const std::string& text) {
    job.headroom = parse_percent(text);
    if (job.headroom >= 1) throw BadInput("a headroom of " + text + " leaves nothing", "Give less than 100%.");
  };
  return add_text(command, "--headroom", "PERCENT", take, "The share of the card, or of --usable-memory, to leave free")
      ->default_str(format_percent(job.headroom));
}

}  // namespace memcast::cli
