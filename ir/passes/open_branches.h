// Branches on values that only a real GPU would have.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "ir/graph/run.h"

namespace torch::jit {
struct Graph;
}

namespace memcast {

/// Marks each read of a number that can reach no size, and the branches and tensors that it does reach.
void mark_open_branches(torch::jit::Graph& graph);

/// While one exists, it decides the marked branches. Without one, the markers do nothing.
class OpenBranches {
 public:
  /// How often the running pass has been at each branch.
  using Visits = std::map<std::int64_t, int>;

  // A call that runs again starts from the visits that it first found, and so goes the same way.
  static Visits visits_so_far();
  static void rewind(Visits visits);

  OpenBranches() = default;
  virtual ~OpenBranches() = default;
  OpenBranches(const OpenBranches&) = delete;
  OpenBranches& operator=(const OpenBranches&) = delete;

  /// Whether the read that is running is a marked one. What follows from it is then open.
  bool may_make_up_number();

 protected:
  /// The number of earlier visits.
  int visit(std::int64_t branch) { return visits_[branch]++; }

 private:
  friend struct OpenBranchMarkers;

  /// `passing` is given for a check: the side on which the model does not raise.
  virtual bool decide(std::int64_t branch, std::optional<bool> passing) = 0;

  /// The tensor was computed from a number that was made up.
  virtual void spoil(const at::Tensor& tensor) = 0;

  PartOfRun<OpenBranches> part_{&Run::branches, this};
  Visits visits_;
  std::optional<std::int64_t> running_read_;
  std::set<std::int64_t> made_up_reads_;
};

}  // namespace memcast
