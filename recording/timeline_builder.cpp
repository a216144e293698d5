#include "recording/timeline_builder.h"

#include <algorithm>

namespace memcast {

TimelineBuilder::TimelineBuilder(Timeline& timeline, std::function<void(Mark&)> on_mark)
    : timeline_(timeline), on_mark_(std::move(on_mark)) {}

void TimelineBuilder::begin_phase(const Position& start) {
  timeline_.now = start;
  calls_in_phase_.clear();
}

void TimelineBuilder::enter(std::size_t module) {
  Position& now = timeline_.now;
  if (!open_calls_.empty()) timeline_.calls[open_calls_.back()].is_leaf = false;
  open_calls_.push_back(timeline_.calls.size());
  timeline_.calls.push_back({.module = module,
                             .step = now.step,
                             .number = calls_in_phase_[module]++,
                             .enter_mark = timeline_.marks.size(),
                             .micro_batch = now.micro_batch,
                             .is_recomputed = now.phase != Phase::kForward && now.phase != Phase::kEvaluation,
                             .is_evaluated = now.phase == Phase::kEvaluation});
  mark(Edge::kBefore, open_calls_.back());
  if (now.phase == Phase::kBackward) {
    interrupted_ = now;
    now.phase = Phase::kRecompute;
  }
  now.call = open_calls_.back();
}

void TimelineBuilder::leave(std::size_t call) {
  timeline_.calls[call].leave_mark = timeline_.marks.size();
  mark(Edge::kAfter, call);
  std::erase(open_calls_, call);
  timeline_.now.call = open_calls_.empty() ? Call() : open_calls_.back();
  if (open_calls_.empty() && timeline_.now.phase == Phase::kRecompute) timeline_.now = interrupted_;
}

void TimelineBuilder::run_backward_of(Call call) {
  if (call == timeline_.now.call) return;
  if (timeline_.now.call) mark(Edge::kAfter, timeline_.now.call);
  timeline_.now.call = std::nullopt;
  if (call) mark(Edge::kBefore, call);
  timeline_.now.call = call;
  counted_gradients_.clear();
}

void TimelineBuilder::count(const Gradient& gradient) {
  const Call call = timeline_.now.call;
  if (!call || !counted_gradients_.insert(gradient.receiver).second) return;
  ModuleCall& record = timeline_.calls[*call];
  Bytes& total = gradient.is_for_parameter ? record.parameter_gradients : record.gradients_passed_back;
  total = std::min(total + gradient.bytes, kMostBytes);
}

void TimelineBuilder::mark(Edge edge, Call call) {
  on_mark_(timeline_.marks.emplace_back(Mark{edge, call, timeline_.now}));
}

}  // namespace memcast
