// Runs a workload on real CUDA. The interface keeps LibTorch out of its users' includes.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <vector>

#include "job/workload.h"
#include "report/profile/profile.h"

namespace memcast {

/// Hears the boundaries of each leaf call, between two of the monitor's readings.
///
/// Backward's events come from autograd's thread. A module that could call a submodule is known to be a leaf only
/// once it has returned without doing so, and gets both of its forward events then.
class BoundaryObserver {
 public:
  BoundaryObserver() = default;
  virtual ~BoundaryObserver() = default;
  BoundaryObserver(const BoundaryObserver&) = delete;
  BoundaryObserver& operator=(const BoundaryObserver&) = delete;

  virtual void before_forward(const Place& /*leaf*/) {}
  virtual void after_forward(const Place& /*leaf*/) {}
  virtual void before_backward(const Place& /*leaf*/) {}
  virtual void after_backward(const Place& /*leaf*/) {}
  virtual void end_iteration(int /*step*/) {}
};

struct MeasureOptions {
  /// With an interval the sampling monitor is used, and otherwise the synchronized one.
  std::optional<std::chrono::duration<double>> sampling_interval;
  std::vector<BoundaryObserver*> observers;
};

/// Running out of memory is a result, with the curve so far. Throws BadInput or CannotTell.
///
/// The figures are the whole process's: they include its other tensors, and cuBLAS's workspaces from earlier work.
Profile measure(const std::filesystem::path& model, const Workload& given, const MeasureOptions& options = {});

}  // namespace memcast
