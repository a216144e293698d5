#pragma once

#include <ATen/record_function.h>

#include <cstdint>
#include <unordered_map>

#include "ir/passes/module_markers.h"
#include "recording/timeline_builder.h"
#include "step/model/model_data.h"
#include "step/observer.h"

namespace torch::autograd {
struct Node;
}

namespace memcast {

/// Tells the Timeline of a run what the model does, and shows each mark to the observer.
///
/// Forward boundaries come from the graph's markers. Autograd numbers its nodes as it makes them, so in backward a
/// node's number tells which call made it. Markers that run during backward are those of a recomputation.
class CallTracker final : public MarkerListener {
 public:
  CallTracker(ModelData& model_data, Timeline& timeline, StepObserver& observer);
  ~CallTracker() override;
  CallTracker(const CallTracker&) = delete;
  CallTracker& operator=(const CallTracker&) = delete;

  /// Modules are numbered in this order. A graph's markers name them by their objects.
  void add_module(const ModuleInfo& module, const c10::ivalue::Object* object = nullptr);

  void begin_phase(const Position& start);
  void end_phase();

  void enter(const c10::ivalue::Object& module) override;
  void enter(std::size_t index);
  void leave() override;
  void run_backward(const std::function<void()>& backward) override;
  void warn(const std::string& text) override;

 private:
  using Call = TimelineBuilder::Call;

  void note_maker();
  void before_backward_node(const torch::autograd::Node& node);
  void count_gradients(const torch::autograd::Node& node);
  [[nodiscard]] Call maker_of(const torch::autograd::Node& node) const;

  ModelData& model_data_;
  Timeline& timeline_;
  StepObserver& observer_;
  at::CallbackHandle backward_callback_;
  std::unordered_map<const c10::ivalue::Object*, std::size_t> module_indices_;
  TimelineBuilder builder_;
  NodeMakers<Call> makers_;  ///< In the latest forward pass.
  std::int64_t forward_thread_ = static_cast<std::int64_t>(at::RecordFunction::currentThreadId());
  Call differentiating_call_;  ///< The last that ran a backward of its own, and so made nodes on another thread.
};

}  // namespace memcast
