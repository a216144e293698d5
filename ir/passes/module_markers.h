// Markers keep module boundaries visible in an inlined graph. They take only the module object, so they change
// no tensor's lifetime.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <functional>
#include <set>
#include <string>

#include "ir/graph/run.h"

namespace memcast {

/// Puts a marker before and after each call of a submodule's method, and one in each loop to count it.
void mark_module_calls(torch::jit::Graph& graph);

// The same markers, at the graph's insertion point.
void insert_enter_marker(torch::jit::Graph& graph, torch::jit::Value* module);
void insert_leave_marker(torch::jit::Graph& graph);

/// Has the listener warn, if `result` is a copy of `source` and not a view of it.
void insert_view_check(torch::jit::Graph& graph, torch::jit::Value* source, torch::jit::Value* result,
                       const std::string& warning);

/// Hands the model's own calls of `backward` and `autograd.grad` to the listener.
void mark_backward_calls(torch::jit::Graph& graph);

bool is_enter_marker(const torch::jit::Node& node);
bool is_leave_marker(const torch::jit::Node& node);

/// The types of the modules whose calls, in this inlined graph, hold markers of their own. They may be no leaves.
std::set<const c10::Type*> callers_of_submodules(torch::jit::Graph& graph);

/// Rises with each call that is entered, and falls as it is left.
int marker_depth();

/// Leaves the calls that a run left open when it was stopped on purpose.
void leave_markers_until(int outer_depth);

/// Hears the markers that run during its life.
class MarkerListener {
 public:
  MarkerListener() = default;
  virtual ~MarkerListener() = default;
  MarkerListener(const MarkerListener&) = delete;
  MarkerListener& operator=(const MarkerListener&) = delete;

  virtual void enter(const c10::ivalue::Object& module) = 0;
  virtual void leave() = 0;
  virtual void run_backward(const std::function<void()>& backward) = 0;
  virtual void warn(const std::string& text) = 0;

 private:
  PartOfRun<MarkerListener> part_{&Run::listener, this};
};

}  // namespace memcast
