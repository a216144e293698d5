#pragma once

#include <functional>
#include <span>
#include <vector>

#include "step/optimizer.h"

namespace memcast {

/// All that happens to the gradients: clipping, the optimizer and `zero_grad`.
class Updater {
 public:
  /// Hears of a gradient or a state that an update inside backward has made or is about to drop.
  using Notice = std::function<void(const RoleTensor&)>;

  Updater(const StepOptions& options, std::span<const RoleTensor> parameters, Notice notice);
  ~Updater();
  Updater(const Updater&) = delete;
  Updater& operator=(const Updater&) = delete;

  /// What follows a step's last backward. `also` runs beside the optimizer.
  void finish_step(const std::function<void()>& also);

  /// The gradients and the optimizer's state.
  [[nodiscard]] std::vector<RoleTensor> tensors() const;

 private:
  void update_in_backward(std::size_t index);
  void clip_gradients() const;

  const StepOptions& options_;
  std::span<const RoleTensor> parameters_;
  Notice notice_;
  std::vector<Optimizer> optimizers_;  ///< One, or inside backward one for each parameter.
};

}  // namespace memcast
