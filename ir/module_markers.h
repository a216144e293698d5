// Markers keep module boundaries visible in an inlined graph. They take only the module object, so they change
// no tensor's lifetime.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

namespace memcast {

/// Puts a marker before and after each call of a submodule's method, and one in each loop to count it.
void mark_module_calls(torch::jit::Graph& graph);

/// Whether a method of this module calls a submodule, so that a call of it may be no leaf.
bool may_call_submodules(const c10::ClassType& module);

/// Hears the markers that run on this thread during its life.
class MarkerListener {
 public:
  MarkerListener();
  virtual ~MarkerListener();
  MarkerListener(const MarkerListener&) = delete;
  MarkerListener& operator=(const MarkerListener&) = delete;

  virtual void enter(const c10::ivalue::Object& module) = 0;
  virtual void leave() = 0;
};

}  // namespace memcast
