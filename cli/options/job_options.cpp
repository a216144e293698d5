#include "cli/options/job_options.h"

#include <fmt/format.h>

#include <cstdlib>

#include "analysis/allocator/settings.h"
#include "hardware/card_choice.h"
#include "support/shares.h"

namespace memcast::cli {

void add_job_options(CLI::App& command, Job& job) {
  add_workload_options(command, job);
  add_text(
      command, "--gpu", "CARD", [&job](const std::string& name) { job.card = choose_card(name); },
      "The card to predict for: a name from `memcast gpus`, a description, or `local`")
      ->default_str(job.card.key)
      ->group(kJobGroup);
  add_text(
      command, "--cudnn", "VERSION", [&job](const std::string& version) { job.cudnn = version; },
      "The job's cuDNN version, which affects the attention kernel. The default is that of memcast's own PyTorch")
      ->group(kJobGroup);
}

void take_allocator_from_environment(const CLI::App& command, Job& job) {
  if (command.count("--allocator") > 0) return;
  for (const char* variable : kAllocatorVariables) {
    const char* settings = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (settings == nullptr) continue;
    try {
      parse_allocator_settings(settings);
    } catch (const BadInput& error) {
      throw BadInput(fmt::format("in {}, {}", variable, error.what()), error.next_step());
    }
    job.allocator = bearing_settings(settings);
    job.is_allocator_inherited = true;
    return;
  }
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
