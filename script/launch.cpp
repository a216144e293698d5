#include "script/launch.h"

#include <algorithm>

#include "script/log/findings.h"
#include "script/log/recording_from_log.h"
#include "support/text.h"

namespace memcast {
namespace {

/// It changes the settings to those with which the script ran.
std::vector<CardLog> run_until_it_works(const Script& script, const Job& job, RunSettings& settings, WarmStart& warm) {
  for (;;) {
    ScriptRun run = warm.run(script, job, settings);
    if (std::exchange(settings.cards, std::max(settings.cards, run.cards_wanted)) < run.cards_wanted) continue;
    const bool has_run_out = run.has_failed() && std::ranges::any_of(run.logs, [](const Log& log) {
                               return log.number("ran_out").has_value();
                             });
    if (has_run_out && settings.gpu == Gpu::kMachines) run.ending.code = 0;  // That is a result.
    if (has_run_out && std::exchange(settings.enforces_limit, false)) continue;
    if (run.has_failed() && run.has(Entry::kSkipped) && std::exchange(settings.skips_batches, false)) continue;
    return logs_by_card(logs_or_failure(std::move(run), script.words, job), job.script.rank);
  }
}

}  // namespace

std::vector<CardLog> run_script(const Script& script, const Job& job, Gpu gpu, WarmStart& warm) {
  RunSettings settings{.gpu = gpu, .enforces_limit = job.script.enforces_limit, .cards = job.script.cards.value_or(1)};
  std::vector<CardLog> logs = run_until_it_works(script, job, settings, warm);
  if (std::ranges::any_of(logs, [](const CardLog& each) { return each.log.number("has_padded").has_value(); })) {
    settings.pads = false;
    std::ranges::move(run_until_it_works(script, job, settings, warm), std::back_inserter(logs));
  }
  return logs;
}

Recording recording_of(const CardLog& of_card, const Script& script, const Job& job) {
  const Log& log = of_card.log;
  Recording run = recording_from(log);
  StepOptions step{.mode = log.has(Entry::kNode) ? Mode::kTrain : Mode::kInference,
                   .steps = job.step.steps,
                   .boundaries = job.step.boundaries,
                   .runtime = Runtime::kEager};
  if (job.script.runs_all_steps) step.steps = run.course.steps_run;
  run.job = {.model = shell_line(script.words),
             .step = step,
             .command = script.words,
             .own_optimizer = "script",
             .own_loss = "script",
             .rank = job.script.rank,
             .cards = job.script.cards};
  run.seat = of_card.seat;
  add_findings(run, log, step.steps.is_stated());
  return run;
}

}  // namespace memcast
