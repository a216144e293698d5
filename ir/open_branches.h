// Branches on values that only a real GPU would have.
#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <set>

namespace torch::jit {
struct Graph;
}

namespace memcast {

/// Marks each read of a number that can reach no size, and the branches and tensors that it does reach.
void mark_open_branches(torch::jit::Graph& graph);

/// While one exists, it decides the marked branches. Without one, the markers do nothing.
class OpenBranches {
 public:
  OpenBranches();
  virtual ~OpenBranches();
  OpenBranches(const OpenBranches&) = delete;
  OpenBranches& operator=(const OpenBranches&) = delete;

  /// Whether the read that is running is a marked one. What follows from it is then open.
  bool may_make_up_number();

 private:
  friend struct OpenBranchMarkers;

  /// `passing` is given for a check: the side on which the model does not raise.
  virtual bool decide(std::int64_t branch, std::optional<bool> passing) = 0;

  /// The tensor was computed from a number that was made up.
  virtual void spoil(const at::Tensor& tensor) = 0;

  std::optional<std::int64_t> running_read_;
  std::set<std::int64_t> made_up_reads_;
};

}  // namespace memcast
