#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "recording/role.h"
#include "recording/timeline.h"

namespace memcast {

struct RoleTensor {
  at::Tensor tensor;
  Role role;
};

/// Watches a run. It must not keep the tensors that it is shown.
class StepObserver {
 public:
  StepObserver() = default;
  virtual ~StepObserver() = default;
  StepObserver(const StepObserver&) = delete;
  StepObserver& operator=(const StepObserver&) = delete;

  virtual void on_mark(const Mark& mark) = 0;
  virtual void on_role(const at::Tensor& tensor, const Role& role) = 0;

  /// A tensor that `forward` returned.
  virtual void on_output(const at::Tensor& tensor) = 0;
  /// Runs a backward pass that the model itself asks for, as a gradient penalty does.
  virtual void run_inner_backward(const std::function<void()>& backward) { backward(); }
  /// Asked after each step from the usual last one on, unless the user gave their number.
  virtual bool wants_another_step() = 0;
};

}  // namespace memcast
