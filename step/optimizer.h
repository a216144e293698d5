#pragma once

#include <span>
#include <vector>

#include "step/observer.h"
#include "step/options.h"

namespace memcast {

/// Calls the operators that torch.optim calls by default on CUDA, which are the `foreach` forms. LibTorch's own
/// optimizers loop over the parameters, and so make other temporaries.
class Optimizer {
 public:
  Optimizer(OptimizerKind kind, std::span<const RoleTensor> parameters);

  void step();
  [[nodiscard]] std::vector<RoleTensor> state() const;

 private:
  struct Slot {
    RoleTensor parameter;
    at::Tensor first_moment;  ///< Or SGD's momentum.
    at::Tensor second_moment;
  };
  using Group = std::vector<Slot*>;

  std::vector<Group> groups_with_gradients();
  void step_sgd(const Group& group) const;
  void step_adam();

  OptimizerKind kind_;
  std::vector<Slot> slots_;
  int steps_taken_ = 0;
};

}  // namespace memcast
