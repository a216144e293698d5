#include "validate/boundary_events.h"

#include "ir/graph/module_tree.h"
#include "ir/passes/module_markers.h"
#include "recording/curve.h"

namespace memcast {

BoundaryEvents::BoundaryEvents(const Program& program, const StepOptions& options, const Timeline& timeline,
                               std::span<BoundaryObserver* const> observers)
    : options_(options), timeline_(timeline), observers_(observers) {
  const std::set<const c10::Type*> callers = callers_of_submodules(*program.graph);
  for (const TreeModule& module : list_modules(program.root._ivalue())) {
    may_call_submodules_.push_back(callers.contains(module.object->type().get()));
  }
}

void BoundaryEvents::announce(const Mark& mark) const {
  const Position& now = mark.stretch;
  if (!mark.call) {
    const Phase last = options_.mode == Mode::kTrain ? Phase::kOptimizer : Phase::kForward;
    if (now.phase == last && now.micro_batch == options_.accumulate - 1)
      send(&BoundaryObserver::end_iteration, now.step);
    return;
  }
  const ModuleCall& call = timeline_.calls[*mark.call];
  if (!is_on_curve(timeline_, call, options_.boundaries)) return;
  const Place leaf = timeline_.place_of(mark);
  const bool is_before = mark.edge == Edge::kBefore;
  if (leaf.phase == Phase::kBackward) {
    send(is_before ? &BoundaryObserver::before_backward : &BoundaryObserver::after_backward, leaf);
    return;
  }
  const bool is_known_late = may_call_submodules_[call.module];
  if (is_before != is_known_late) send(&BoundaryObserver::before_forward, leaf);
  if (!is_before) send(&BoundaryObserver::after_forward, leaf);
}

}  // namespace memcast
