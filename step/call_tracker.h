#pragma once

#include <ATen/record_function.h>

#include <cstdint>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ir/passes/module_markers.h"
#include "step/model/model_data.h"
#include "step/observer.h"

namespace torch::autograd {
struct Node;
}

namespace memcast {

/// Writes the Timeline of a run, and shows each mark to the observer.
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
  using Call = std::optional<std::size_t>;

  void mark(Edge edge, Call call);
  void run_forward_of(Call call);
  void run_backward_of(Call call);
  void before_backward_node(const torch::autograd::Node& node);
  void count_gradients(const torch::autograd::Node& node, std::size_t call);
  [[nodiscard]] Call maker_of(const torch::autograd::Node& node) const;

  ModelData& model_data_;
  Timeline& timeline_;
  StepObserver& observer_;
  at::CallbackHandle backward_callback_;
  std::unordered_map<const c10::ivalue::Object*, std::size_t> module_indices_;
  std::vector<int> calls_so_far_;  ///< By module, in this phase.
  std::vector<std::size_t> open_calls_;
  Position interrupted_;                                ///< Where backward goes on after a recomputation.
  std::vector<std::pair<std::uint64_t, Call>> makers_;  ///< Who made the autograd nodes from each number on.
  std::uint64_t forward_thread_ = at::RecordFunction::currentThreadId();
  Call differentiating_call_;  ///< The last that ran a backward of its own, and so made nodes on another thread.
  std::set<std::pair<const void*, std::uint32_t>> counted_gradients_;
};

}  // namespace memcast
