#include "script/warm_start.h"

namespace memcast {
namespace {

/// Of each process, in no order.
std::multiset<std::vector<std::int64_t>> allocations_of(const ScriptRun& run) {
  std::multiset<std::vector<std::int64_t>> all;
  for (const Log& log : run.logs) {
    std::vector<std::int64_t> numbers;
    for (const Log::Line& line : log.lines()) {
      if (line.entry != Entry::kAllocate && line.entry != Entry::kRelease && line.entry != Entry::kReserved) continue;
      numbers.insert(numbers.end(), {static_cast<std::int64_t>(line.entry), line[0]});
    }
    if (!numbers.empty()) all.insert(std::move(numbers));
  }
  return all;
}

/// Any other program may do anything with the arguments before its Python starts.
bool starts_with_python(const Script& script) {
  const std::string program = std::filesystem::path(script.words.front()).filename();
  return program.starts_with("python") || program == "torchrun";
}

}  // namespace

ScriptRun WarmStart::run(const Script& script, const Job& job, const RunSettings& settings) {
  std::optional<ScriptRun> run = run_warm(script, job, settings);
  if (!run) run = ScriptProcess(script, job, settings).run_to_end(script);
  if (ScratchFolder::is_interrupted()) warm_.reset();  // The signal waits for its folder too.
  has_stood_in_ = has_stood_in_ || run->has_stood_in;
  if (!first_ && settings.orders.empty() && run->ending.code == 0 && !run->imports.empty() &&
      starts_with_python(script))
    first_ = {script, variables_for(job, settings, ""), run->imports, allocations_of(*run)};
  return std::move(*run);
}

std::optional<ScriptRun> WarmStart::run_warm(const Script& script, const Job& job, const RunSettings& settings) {
  if (!first_ || first_->variables != variables_for(job, settings, "")) return std::nullopt;
  // A further run for one estimate is not worth the check.
  if (settings.orders.empty() && !std::exchange(is_tried_, true)) {
    // It starts with other arguments than it is checked with, which shows a library that reads them as it is imported.
    warm_ = std::make_unique<ScriptProcess>(script, job, settings, first_->imports);
    const std::optional<ScriptRun> again = warm_->run_in_fork(first_->script, {});
    if (!again || allocations_of(*again) != first_->allocations) warm_.reset();
  }
  return warm_ ? warm_->run_in_fork(script, settings.orders) : std::nullopt;
}

}  // namespace memcast
