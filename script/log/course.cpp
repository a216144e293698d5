#include "script/log/course.h"

#include <fmt/format.h>

namespace memcast {

void add_course(Recording& run, const Log& log, bool are_steps_given) {
  for (const Log::Line& line : log.lines()) {
    if (line.entry == Entry::kSkipped)
      run.course.batches_skipped += static_cast<std::int64_t>(line.index(0, 1UL << 40U));
  }
  run.course.ran_to_end = log.fact("stopped").empty();
  if (run.course.ran_to_end) return;
  if (log.fact("stopped") == "epochs") {
    run.warnings.emplace_back("the script was stopped once whole epochs repeated");
    return;
  }
  run.course.is_cut_off = !are_steps_given;
  const std::string beyond = "Later steps, an evaluation or what follows the loop may take more";
  if (are_steps_given) {
    run.warnings.push_back(fmt::format("{}: the script was stopped here. {}", log.fact("stopped_at"), beyond));
  } else {
    run.assumptions.push_back(
        {.text = fmt::format(
             "the script was stopped here, as it only repeated itself. {}: give --steps with a number, or all", beyond),
         .source = log.fact("stopped_at")});
  }
}

}  // namespace memcast
