#pragma once

#include <span>
#include <vector>

#include "job/options.h"
#include "step/observer.h"

namespace memcast {

/// Calls the operators that torch.optim calls, and keeps their results as long as Python does. LibTorch's own
/// optimizers have only the loop form.
class Optimizer {
 public:
  Optimizer(OptimizerKind kind, OptimizerForm form, std::span<const RoleTensor> parameters);

  void step();
  [[nodiscard]] std::vector<RoleTensor> state() const;

 private:
  struct Slot {
    RoleTensor parameter;
    at::Tensor steps;         ///< Only fused Adam counts them on the GPU.
    at::Tensor first_moment;  ///< Or SGD's momentum.
    at::Tensor second_moment;
  };
  using Slots = std::vector<Slot*>;

  void step_sgd_loop(const Slots& slots) const;
  void step_sgd_foreach(const Slots& slots) const;
  void step_sgd_fused(const Slots& slots) const;
  void start_adam(const Slots& slots) const;
  void step_adam_loop(const Slots& slots) const;
  void step_adam_foreach(const Slots& slots) const;
  void step_adam_fused(const Slots& slots) const;

  OptimizerKind kind_;
  OptimizerForm form_;
  std::vector<Slot> slots_;
  int steps_taken_ = 0;
};

}  // namespace memcast
