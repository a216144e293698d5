#include "step/call_tracker.h"

#include <ATen/SequenceNumber.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "support/torch/autograd_nodes.h"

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
      })),
      builder_(timeline, [this](Mark& mark) {
        mark.model_bytes = model_data_.read();
        observer_.on_mark(mark);
      }) {}

void CallTracker::add_module(const ModuleInfo& module, const c10::ivalue::Object* object) {
  if (object != nullptr) module_indices_[object] = timeline_.modules.size();
  timeline_.modules.push_back(module);
}

CallTracker::~CallTracker() { at::removeCallback(backward_callback_); }

void CallTracker::begin_phase(const Position& start) {
  builder_.begin_phase(start);
  if (start.phase == Phase::kForward) makers_ = {};
}

void CallTracker::end_phase() {
  if (timeline_.now.phase == Phase::kBackward) builder_.run_backward_of(std::nullopt);
  builder_.end_phase();
}

void CallTracker::enter(const c10::ivalue::Object& module) {
  const auto found = module_indices_.find(&module);
  // A module outside the tree, such as one in a plain list, counts as its caller.
  enter(found != module_indices_.end() ? found->second : timeline_.calls.at(builder_.open_calls().back()).module);
}

void CallTracker::enter(std::size_t index) {
  builder_.enter(index);
  note_maker();
}

void CallTracker::leave() {
  builder_.leave(builder_.open_calls().back());
  note_maker();
}

void CallTracker::run_backward(const std::function<void()>& backward) {
  differentiating_call_ = timeline_.now.call;
  observer_.run_inner_backward(backward);
}

void CallTracker::warn(const std::string& text) {
  if (std::ranges::count(timeline_.warnings, text) == 0) timeline_.warnings.push_back(text);
}

void CallTracker::note_maker() {
  if (timeline_.now.phase != Phase::kForward) return;
  makers_.add(forward_thread_, static_cast<std::int64_t>(at::sequence_number::peek()), timeline_.now.call);
}

void CallTracker::before_backward_node(const Node& node) {
  if (timeline_.now.phase != Phase::kBackward) return;  // The model's forward calls autograd itself.
  // An accumulator has no number. It runs as soon as it can, so it belongs to the call before it.
  if (const auto* accumulator = dynamic_cast<const AccumulateGrad*>(&node)) {
    model_data_.expect_gradient(accumulator->variable);
    return;
  }
  builder_.run_backward_of(maker_of(node));
  if (timeline_.now.call) count_gradients(node);
}

void CallTracker::count_gradients(const Node& node) {
  for (const torch::autograd::Edge& edge : node.next_edges()) {
    if (!edge.is_valid()) continue;
    const Node& receiver = *edge.function;
    if (!is_accumulator(receiver) && maker_of(receiver) == timeline_.now.call) continue;
    builder_.count({.receiver = {std::bit_cast<std::int64_t>(&receiver), edge.input_nr},
                    .is_for_parameter = leads_to_parameter(receiver),
                    .bytes = gradient_bytes(edge)});
  }
}

CallTracker::Call CallTracker::maker_of(const Node& node) const {
  if (std::cmp_not_equal(node.thread_id(), forward_thread_)) return differentiating_call_;
  return makers_.of(forward_thread_, static_cast<std::int64_t>(node.sequence_nr()));
}

}  // namespace memcast
