#include "script/log/script_timeline.h"

#include <algorithm>

#include "script/log/module_names.h"

namespace memcast {
namespace {

constexpr std::int64_t kLastStep = 2'000'000'000;

Phase phase_in(const Log::Line& line) { return static_cast<Phase>(line.index(0, names_of(Phase()).size())); }

/// For each outermost call. One without gradients is still training if backward follows, and its module is in training
/// mode or is called only once until then, as a teacher is.
std::deque<bool> find_evaluations(const Log& log) {
  std::deque<bool> are_evaluations;
  std::vector<const Log::Line*> waiting;
  const auto settle = [&](bool backward_follows) {
    std::map<std::int64_t, int> counts;
    for (const Log::Line* call : waiting) ++counts[(*call)[0]];
    for (const Log::Line* call : std::exchange(waiting, {})) {
      const bool feeds_training = backward_follows && ((*call)[2] != 0 || counts[(*call)[0]] == 1);
      are_evaluations.push_back((*call)[1] == 0 && !feeds_training);
    }
  };
  int depth = 0;
  for (const Log::Line& line : log.lines()) {
    const bool is_backward =
        (line.entry == Entry::kBegin || line.entry == Entry::kEnd) && phase_in(line) == Phase::kBackward;
    if (depth == 0 && line.entry == Entry::kEnter) waiting.push_back(&line);
    if (depth == 0 && is_backward) settle(true);
    if (line.entry == Entry::kEnter || (is_backward && line.entry == Entry::kBegin)) ++depth;
    if (line.entry == Entry::kLeave || (is_backward && line.entry == Entry::kEnd)) --depth;
  }
  settle(false);
  return are_evaluations;
}

}  // namespace

ScriptTimeline::ScriptTimeline(const Log& log, Timeline& timeline, std::function<void(Mark&)> on_mark)
    : timeline_(timeline), builder_(timeline, std::move(on_mark)), are_evaluations_(find_evaluations(log)) {
  timeline_.modules = name_modules(log);
}

void ScriptTimeline::follow(const Log::Line& line) {
  if (line.entry == Entry::kEnter) enter(line);
  if (line.entry == Entry::kLeave) leave(line);
  if (line.entry == Entry::kBegin) begin(phase_in(line));
  if (line.entry == Entry::kEnd) end(phase_in(line));
  if (line.entry == Entry::kRepeated) {
    const auto repeats = static_cast<int>(
        line.index(0, static_cast<std::size_t>(kLastStep - std::min<std::int64_t>(steps_run_, kLastStep))));
    steps_run_ += repeats;
    steps_to_skip_ += repeats;
  }
  if (line.entry == Entry::kSkipped) steps_to_skip_ += std::clamp<std::int64_t>(line[3], 0, kLastStep);
  if (timeline_.now.phase != Phase::kBackward || open_backward_passes_ == 0) return;
  // An accumulator runs as soon as it can, so it belongs to the call before it.
  if (line.entry == Entry::kNode && line[2] >= 0) builder_.run_backward_of(makers_.of(line[1], line[2]));
  if (line.entry == Entry::kPassesBack) count_gradient(line);
}

void ScriptTimeline::finish(bool has_tail) {
  for (const std::size_t call : builder_.open_calls()) timeline_.calls[call].leave_mark = timeline_.marks.size();
  if (has_tail && !is_phase_open_) turn_to(Phase::kAfter);
  close_phase();
}

void ScriptTimeline::enter(const Log::Line& line) {
  const std::size_t module = line.index(0, timeline_.modules.size());
  const Position& now = timeline_.now;
  if (is_outermost()) {
    if (are_evaluations_.empty()) Log::refuse();
    const Phase phase = are_evaluations_.front() ? Phase::kEvaluation : Phase::kForward;
    are_evaluations_.pop_front();
    // A loss or a metric belongs to the pass before it.
    const bool is_in_pass = is_phase_open_ && (now.phase == Phase::kForward || now.phase == Phase::kEvaluation);
    if (timeline_.modules[module].is_weighted || !is_in_pass) {
      if (phase == Phase::kEvaluation && builder_.has_called_in_phase(module)) close_phase();
      turn_to(phase);
    }
  }
  builder_.enter(module);
  if (!timeline_.calls.back().is_recomputed) forward_calls_[module] = timeline_.calls.size() - 1;
  note_maker(line[3], line[4]);
}

void ScriptTimeline::leave(const Log::Line& line) {
  const std::vector<std::size_t>& calls = builder_.open_calls();
  const auto open = std::ranges::find_if(calls.rbegin(), calls.rend(), [&](std::size_t call) {
    return std::cmp_equal(timeline_.calls[call].module, line[0]);
  });
  if (open == calls.rend()) Log::refuse();
  builder_.leave(*open);
  note_maker(line[1], line[2]);
}

// A reentrant checkpoint makes its nodes while it is recomputed. They count for the call that it repeats.
void ScriptTimeline::note_maker(std::int64_t thread, std::int64_t node) {
  Call maker = timeline_.now.call;
  if (maker && timeline_.calls[*maker].is_recomputed) {
    const auto original = forward_calls_.find(timeline_.calls[*maker].module);
    maker = original != forward_calls_.end() ? Call(original->second) : Call();
  }
  makers_.add(thread, node, maker);
}

void ScriptTimeline::begin(Phase phase) {
  const bool was_outermost = is_outermost();
  if (phase == Phase::kBackward) ++open_backward_passes_;
  if (!was_outermost) return;
  if (phase == Phase::kBackward) {
    turn_to(Phase::kForward);
    if (!timeline_.calls.empty() && !is_pass_over_) timeline_.last_trained_call = timeline_.calls.size() - 1;
    turn_to(Phase::kBackward);
  } else if (phase == Phase::kOptimizer || timeline_.now.phase != Phase::kLoad) {
    close_phase();
  }
}

void ScriptTimeline::end(Phase phase) {
  if (phase == Phase::kBackward && --open_backward_passes_ < 0) Log::refuse();
  if (!is_outermost()) {
    has_stepped_in_backward_ = has_stepped_in_backward_ || phase == Phase::kOptimizer;
  } else if (phase == Phase::kBackward) {
    builder_.run_backward_of(std::nullopt);
    close_phase();
    is_pass_over_ = true;
    if (std::exchange(has_stepped_in_backward_, false)) end_step();
  } else if (phase == Phase::kOptimizer || timeline_.now.phase != Phase::kLoad) {
    // Optimizers that step one after another make one step.
    const bool is_new_step = phase == Phase::kOptimizer && timeline_.now.phase != Phase::kOptimizer;
    turn_to(phase);
    close_phase();
    if (is_new_step) end_step();
  }
}

void ScriptTimeline::end_step() {
  ++steps_run_;
  is_step_over_ = true;
}

void ScriptTimeline::turn_to(Phase phase) {
  Position& now = timeline_.now;
  if (is_phase_open_ && now.phase == phase) return;
  close_phase();
  const bool starts_step =
      phase == Phase::kForward || (phase == Phase::kOptimizer && now.phase != phase) || now.step == 0;
  if (is_step_over_) now.step = static_cast<int>(std::min(now.step + std::exchange(steps_to_skip_, 0), kLastStep));
  if (starts_step && is_step_over_) {
    ++now.step;
    training_passes_ = evaluation_passes_ = 0;
    is_step_over_ = is_pass_over_ = false;
  }
  if (phase == Phase::kForward && std::exchange(is_pass_over_, false)) ++training_passes_;
  const int pass = phase == Phase::kEvaluation ? evaluation_passes_++ : training_passes_;
  builder_.begin_phase({.step = now.step, .phase = phase, .micro_batch = pass});
  is_phase_open_ = true;
}

void ScriptTimeline::close_phase() {
  if (std::exchange(is_phase_open_, false)) builder_.end_phase();
}

void ScriptTimeline::count_gradient(const Log::Line& line) {
  if (line[1] >= 0 && makers_.of(line[0], line[1]) == timeline_.now.call) return;  // It stays inside the call.
  builder_.count({.receiver = {line[0], line[1], line[2]},
                  .is_for_parameter = line[3] != 0,
                  .bytes = static_cast<Bytes>(line.index(4, kMostBytes))});
}

}  // namespace memcast
