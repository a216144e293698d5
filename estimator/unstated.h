// What the user did not state must not make a verdict pass.
//
// Some options default to the lightest way to run a model, where a usual job does more: it has a real loss, runs in
// Python, and keeps its output. A verdict that holds for the defaults is tried again with those choices.
#pragma once

#include <functional>
#include <optional>

#include "estimator/job.h"
#include "report/profile.h"

namespace memcast {

struct Propagation;

/// What a run shows of the room that the heavier choices could take.
struct Leeway {
  bool may_take_loss = false;
  bool may_be_scores = false;
  bool may_take_all_outputs = false;
  Bytes most_extra = 0;  ///< That a loss, Python's names and a kept output can add to the live bytes.

  void widen_for(const Propagation& run);
};

using Passes = std::function<bool(const Profile&)>;

struct Heavier {
  std::function<void(StepOptions&)> state;  ///< Makes its choices.
  HeavierJob summary;
};

/// The heaviest usual form of the job, if that fails where `profile` passes. `estimate` runs each form.
std::optional<Heavier> find_heavier(const Job& job, const Profile& profile, const Leeway& leeway, const Passes& passes,
                                    const std::function<Profile(const Job&)>& estimate);

}  // namespace memcast
