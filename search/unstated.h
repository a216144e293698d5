// What the user did not state must not make a verdict pass.
//
// Some options default to the lightest way to run a model, where a usual job does more: it has a real loss, runs in
// Python or in the fusing executor, and keeps its output. A verdict that holds for the defaults is tried again with
// those choices.
#pragma once

#include <functional>
#include <optional>

#include "report/profile/profile.h"
#include "search/source.h"

namespace memcast {

using Passes = std::function<bool(const Profile&)>;

struct Heavier {
  std::function<void(StepOptions&)> state;  ///< Makes its choices.
  HeavierJob summary;
};

/// The heaviest usual form of the job, if that fails where the job itself passes.
std::optional<Heavier> heavier_than(const Source& source, const Job& job, const Passes& passes);

/// The job's worst profile, which names that form if there is one.
Profile estimate(const Source& source, const Job& job, const Passes& passes = &Profile::fits);

}  // namespace memcast
