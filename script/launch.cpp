#include "script/launch.h"

#include <algorithm>

#include "script/further_runs.h"
#include "script/log/recording_from_log.h"
#include "script/log/statements.h"
#include "support/text.h"

namespace memcast {

std::vector<CardLog> run_script(const Script& script, const Job& job, Gpu gpu, WarmStart& warm) {
  const Attempts attempts{script, job, warm};
  RunSettings settings{.gpu = gpu, .enforces_limit = job.script.enforces_limit, .cards = job.script.cards.value_or(1)};
  settings.stands_in = job.script.flash_attn == StandIn::kAlways || warm.has_stood_in();
  std::vector<CardLog> logs = run_with_ranks_that_differ(attempts, settings);
  try_other_values(attempts, settings, logs);
  try_more_turns(attempts, settings, logs);
  try_other_ways(attempts, settings, logs);
  if (std::ranges::any_of(logs, [](const CardLog& each) { return each.log.number("has_padded").has_value(); })) {
    settings.pads = false;
    std::ranges::move(attempts.run(settings), std::back_inserter(logs));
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
             .cards = job.script.cards,
             .assumes_steady = job.script.assumes_steady};
  run.seat = of_card.seat;
  add_statements(run, log, step.steps.is_stated());
  for (const Assumption& doubt : of_card.doubts) add_once(run.assumptions, doubt);
  return run;
}

}  // namespace memcast
