#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "estimator/allocator/trace.h"
#include "estimator/job.h"
#include "estimator/values/scenario.h"
#include "ir/dataflow.h"
#include "step/role.h"
#include "step/timeline.h"

namespace memcast {

struct Program;

/// Everything that a run on the phantom device showed.
struct Propagation {
  /// What the step or a library said of a storage.
  struct Label {
    std::optional<Role> role;
    bool is_output = false;
  };

  Profile profile;  ///< So far: the set-up, the assumptions and the warnings.
  Trace trace;
  Timeline timeline;
  Dataflow dataflow;
  std::vector<Label> labels;                ///< By storage.
  std::vector<std::size_t> events_at_mark;  ///< How many events precede each mark.
  std::vector<Vertex> vertices_by_event;
  std::set<std::string> kernels;  ///< That ran.

  [[nodiscard]] const Position& position_of(Vertex vertex) const {
    return timeline.stretch(dataflow.graph()[vertex].stretch);
  }
  [[nodiscard]] Place place_of(Vertex vertex) const { return timeline.place_of(position_of(vertex)); }
};

/// The model failed after memcast took a size or value for it.
class FailsOnStandIn : public CannotTell {
 public:
  using CannotTell::CannotTell;
};

/// Throws BadInput where CUDA would raise an error, and CannotTell where the phantom device cannot follow.
Propagation propagate(const Program& program, const Job& job, Scenario& scenario);

}  // namespace memcast
