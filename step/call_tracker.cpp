#include "step/call_tracker.h"

#include <ATen/SequenceNumber.h>

#include <algorithm>

#include "step/model/autograd_nodes.h"

namespace memcast {
namespace {

using torch::autograd::AccumulateGrad;
using torch::autograd::Node;

at::CallbackHandle watch_backward(at::RecordFunctionCallback::StartCallback callback) {
  return at::addThreadLocalCallback(at::RecordFunctionCallback(callback).scopes({at::RecordScope::BACKWARD_FUNCTION}));
}

}  // namespace

CallTracker::CallTracker(ModelData& model_data, Timeline& timeline, StepObserver& observer)
    : model_data_(model_data),
      timeline_(timeline),
      observer_(observer),
      backward_callback_(watch_backward([](const at::RecordFunction&) -> std::unique_ptr<at::ObserverContext> {
        auto* tracker = static_cast<CallTracker*>(current_run().listener);
        if (const auto node = torch::autograd::get_current_node()) tracker->before_backward_node(*node);
        return nullptr;
      })) {}

void CallTracker::add_module(const ModuleInfo& module, const c10::ivalue::Object* object) {
  if (object != nullptr) module_indices_[object] = timeline_.modules.size();
  timeline_.modules.push_back(module);
}

CallTracker::~CallTracker() { at::removeCallback(backward_callback_); }

void CallTracker::begin_phase(const Position& start) {
  timeline_.now = start;
  calls_so_far_.assign(timeline_.modules.size(), 0);
  if (start.phase == Phase::kForward) makers_.clear();
}

void CallTracker::end_phase() {
  if (timeline_.now.phase == Phase::kBackward) run_backward_of(std::nullopt);
  mark(Edge::kEnd, std::nullopt);
}

void CallTracker::enter(const c10::ivalue::Object& module) {
  const auto found = module_indices_.find(&module);
  // A module outside the tree, such as one in a plain list, counts as its caller.
  enter(found != module_indices_.end() ? found->second : timeline_.calls.at(open_calls_.back()).module);
}

void CallTracker::enter(std::size_t index) {
  Position& now = timeline_.now;
  if (!open_calls_.empty()) timeline_.calls[open_calls_.back()].is_leaf = false;
  open_calls_.push_back(timeline_.calls.size());
  timeline_.calls.push_back({.module = index,
                             .step = now.step,
                             .number = calls_so_far_.at(index)++,
                             .enter_mark = timeline_.marks.size(),
                             .micro_batch = now.micro_batch,
                             .is_recomputed = now.phase != Phase::kForward});
  mark(Edge::kBefore, open_calls_.back());
  if (now.phase == Phase::kBackward) {
    interrupted_ = now;
    now.phase = Phase::kRecompute;
  }
  run_forward_of(open_calls_.back());
}

void CallTracker::leave() {
  timeline_.calls[open_calls_.back()].leave_mark = timeline_.marks.size();
  mark(Edge::kAfter, open_calls_.back());
  open_calls_.pop_back();
  run_forward_of(open_calls_.empty() ? Call() : open_calls_.back());
  if (open_calls_.empty() && timeline_.now.phase == Phase::kRecompute) timeline_.now = interrupted_;
}

void CallTracker::run_backward(const std::function<void()>& backward) {
  differentiating_call_ = timeline_.now.call;
  observer_.run_inner_backward(backward);
}

void CallTracker::warn(const std::string& text) {
  if (std::ranges::count(timeline_.warnings, text) == 0) timeline_.warnings.push_back(text);
}

void CallTracker::mark(Edge edge, Call call) {
  timeline_.marks.push_back({edge, call, timeline_.now, model_data_.read()});
  observer_.on_mark(timeline_.marks.back());
}

void CallTracker::run_forward_of(Call call) {
  timeline_.now.call = call;
  if (timeline_.now.phase == Phase::kForward) makers_.emplace_back(at::sequence_number::peek(), call);
}

void CallTracker::run_backward_of(Call call) {
  if (call == timeline_.now.call) return;
  if (timeline_.now.call) mark(Edge::kAfter, timeline_.now.call);
  timeline_.now.call = std::nullopt;
  if (call) mark(Edge::kBefore, call);
  timeline_.now.call = call;
  counted_gradients_.clear();
}

void CallTracker::before_backward_node(const Node& node) {
  if (timeline_.now.phase != Phase::kBackward) return;  // The model's forward calls autograd itself.
  // An accumulator has no number. It runs as soon as it can, so it belongs to the call before it.
  if (const auto* accumulator = dynamic_cast<const AccumulateGrad*>(&node)) {
    model_data_.expect_gradient(accumulator->variable);
    return;
  }
  const Call call = maker_of(node);
  run_backward_of(call);
  if (call) count_gradients(node, *call);
}

void CallTracker::count_gradients(const Node& node, std::size_t call) {
  ModuleCall& record = timeline_.calls[call];
  for (const torch::autograd::Edge& edge : node.next_edges()) {
    if (!edge.is_valid()) continue;
    const Node& receiver = *edge.function;
    const bool stays_inside = !is_accumulator(receiver) && maker_of(receiver) == call;
    if (stays_inside || !counted_gradients_.emplace(&receiver, edge.input_nr).second) continue;
    const bool is_for_parameter = is_accumulator(receiver) || is_cast_of_parameter(receiver);
    (is_for_parameter ? record.parameter_gradients : record.gradients_passed_back) += gradient_bytes(edge);
  }
}

CallTracker::Call CallTracker::maker_of(const Node& node) const {
  if (node.thread_id() != forward_thread_) return differentiating_call_;  // Each thread numbers its own.
  const auto after = std::ranges::upper_bound(makers_, node.sequence_nr(), {}, &decltype(makers_)::value_type::first);
  return after == makers_.begin() ? Call() : std::prev(after)->second;
}

}  // namespace memcast
