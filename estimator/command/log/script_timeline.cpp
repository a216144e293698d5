#include "estimator/command/log/script_timeline.h"

#include <algorithm>

#include "estimator/command/log/module_names.h"

namespace memcast {
namespace {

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

ScriptTimeline::ScriptTimeline(const Log& log, Timeline& timeline, std::function<void()> on_mark)
    : timeline_(timeline), on_mark_(std::move(on_mark)), are_evaluations_(find_evaluations(log)) {
  timeline_.modules = name_modules(log);
}

void ScriptTimeline::follow(const Log::Line& line) {
  if (line.entry == Entry::kEnter) enter(line);
  if (line.entry == Entry::kLeave) leave(line);
  if (line.entry == Entry::kBegin) begin(phase_in(line));
  if (line.entry == Entry::kEnd) end(phase_in(line));
  if (timeline_.now.phase != Phase::kBackward || open_backward_passes_ == 0) return;
  // An accumulator runs as soon as it can, so it belongs to the call before it.
  if (line.entry == Entry::kNode && line[2] >= 0) run_backward_of(makers_.of(line[1], line[2]));
  if (line.entry == Entry::kPassesBack) count_gradient(line);
}

void ScriptTimeline::finish(bool has_tail) {
  for (const std::size_t call : open_calls_) timeline_.calls[call].leave_mark = timeline_.marks.size();
  is_phase_open_ = is_phase_open_ || has_tail;
  close_phase();
}

void ScriptTimeline::enter(const Log::Line& line) {
  const std::size_t module = line.index(0, timeline_.modules.size());
  Position& now = timeline_.now;
  if (open_calls_.empty() && open_backward_passes_ == 0) {
    if (are_evaluations_.empty()) Log::refuse();
    const Phase phase = are_evaluations_.front() ? Phase::kEvaluation : Phase::kForward;
    are_evaluations_.pop_front();
    // A loss or a metric belongs to the pass before it.
    const bool is_in_pass = is_phase_open_ && (now.phase == Phase::kForward || now.phase == Phase::kEvaluation);
    if (timeline_.modules[module].is_weighted || !is_in_pass) {
      if (phase == Phase::kEvaluation && calls_so_far_.contains(module)) close_phase();
      turn_to(phase);
    }
  }
  const bool is_recomputed = now.phase == Phase::kBackward || now.phase == Phase::kRecompute;
  if (!open_calls_.empty()) timeline_.calls[open_calls_.back()].is_leaf = false;
  open_calls_.push_back(timeline_.calls.size());
  if (!is_recomputed) forward_calls_[module] = open_calls_.back();
  timeline_.calls.push_back({.module = module,
                             .step = now.step,
                             .number = calls_so_far_[module]++,
                             .enter_mark = timeline_.marks.size(),
                             .micro_batch = now.micro_batch,
                             .is_recomputed = is_recomputed,
                             .is_evaluated = now.phase == Phase::kEvaluation});
  mark(Edge::kBefore, open_calls_.back());
  if (now.phase == Phase::kBackward) {
    interrupted_ = now;
    now.phase = Phase::kRecompute;
  }
  now.call = open_calls_.back();
  note_maker(line[3], line[4]);
}

void ScriptTimeline::leave(const Log::Line& line) {
  // It is the innermost, unless several threads call modules.
  const auto open = std::ranges::find_if(open_calls_.rbegin(), open_calls_.rend(), [&](std::size_t call) {
    return std::cmp_equal(timeline_.calls[call].module, line[0]);
  });
  if (open == open_calls_.rend()) Log::refuse();
  timeline_.calls[*open].leave_mark = timeline_.marks.size();
  mark(Edge::kAfter, *open);
  open_calls_.erase(std::next(open).base());
  timeline_.now.call = open_calls_.empty() ? Call() : open_calls_.back();
  if (open_calls_.empty() && timeline_.now.phase == Phase::kRecompute) timeline_.now = interrupted_;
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
  const bool is_outermost = open_calls_.empty() && open_backward_passes_ == 0;
  if (phase == Phase::kBackward) ++open_backward_passes_;
  if (!is_outermost) return;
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
  if (!open_calls_.empty() || open_backward_passes_ > 0) {
    has_stepped_in_backward_ = has_stepped_in_backward_ || phase == Phase::kOptimizer;
  } else if (phase == Phase::kBackward) {
    run_backward_of(std::nullopt);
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
  if (starts_step && is_step_over_) {
    ++now.step;
    training_passes_ = evaluation_passes_ = 0;
    is_step_over_ = is_pass_over_ = false;
  }
  if (phase == Phase::kForward && std::exchange(is_pass_over_, false)) ++training_passes_;
  now = {now.step, phase, std::nullopt, phase == Phase::kEvaluation ? evaluation_passes_++ : training_passes_};
  is_phase_open_ = true;
  calls_so_far_.clear();
}

void ScriptTimeline::close_phase() {
  if (std::exchange(is_phase_open_, false)) mark(Edge::kEnd, std::nullopt);
}

void ScriptTimeline::mark(Edge edge, Call call) {
  timeline_.marks.push_back({edge, call, timeline_.now});
  on_mark_();
}

void ScriptTimeline::run_backward_of(Call call) {
  if (call == timeline_.now.call) return;
  if (timeline_.now.call) mark(Edge::kAfter, timeline_.now.call);
  timeline_.now.call = std::nullopt;
  if (call) mark(Edge::kBefore, call);
  timeline_.now.call = call;
  counted_gradients_.clear();
}

void ScriptTimeline::count_gradient(const Log::Line& line) {
  const Call call = timeline_.now.call;
  const bool stays_inside = line[1] >= 0 && makers_.of(line[0], line[1]) == call;
  if (!call || stays_inside || !counted_gradients_.emplace(line[0], line[1], line[2]).second) return;
  ModuleCall& record = timeline_.calls[*call];
  Bytes& total = line[3] != 0 ? record.parameter_gradients : record.gradients_passed_back;
  total = std::min(total + static_cast<Bytes>(line.index(4, kMostBytes)), kMostBytes);
}

}  // namespace memcast
