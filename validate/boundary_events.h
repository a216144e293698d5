#pragma once

#include <span>
#include <vector>

#include "ir/program/program.h"
#include "recording/timeline.h"
#include "validate/measure.h"

namespace memcast {

/// Turns the marks of a run into the five events of a BoundaryObserver.
class BoundaryEvents {
 public:
  BoundaryEvents(const Program& program, const StepOptions& options, const Timeline& timeline,
                 std::span<BoundaryObserver* const> observers);

  void announce(const Mark& mark) const;

 private:
  template <class Event, class Argument>
  void send(Event event, const Argument& argument) const {
    for (BoundaryObserver* observer : observers_) (observer->*event)(argument);
  }

  const StepOptions& options_;
  const Timeline& timeline_;
  std::span<BoundaryObserver* const> observers_;
  std::vector<bool> may_call_submodules_;  ///< By module.
};

}  // namespace memcast
