#pragma once

#include <functional>

#include "step/call_tracker.h"

namespace memcast {

/// A model on the GPU, as a step needs it: a file's, or a module in Python.
class StepModel {
 public:
  struct Output {
    c10::IValue whole;                ///< It keeps alive what the caller would.
    std::vector<at::Tensor> tensors;  ///< Those that a loss may be made of.
  };

  using Changes = std::function<std::vector<std::string>()>;

  StepModel() = default;
  virtual ~StepModel() = default;
  StepModel(const StepModel&) = delete;
  StepModel& operator=(const StepModel&) = delete;

  [[nodiscard]] virtual std::string name() const = 0;

  /// Tells the tracker of its modules, and later of their calls.
  virtual void report_to(CallTracker& tracker) = 0;

  /// Tied ones once, in the order of Python's `parameters()`.
  [[nodiscard]] virtual std::span<const RoleTensor> parameters() const = 0;
  [[nodiscard]] virtual std::span<const RoleTensor> constants() const = 0;

  /// The buffers as they are now, and the state of an optimizer of the user's own.
  [[nodiscard]] virtual std::vector<RoleTensor> changing_data() = 0;

  /// Makes them, and keeps them.
  virtual std::vector<RoleTensor> make_inputs() = 0;
  virtual Output forward() = 0;

  /// The result later gives the attributes that have changed in a way that can change the next step.
  virtual Changes watch_attributes() = 0;

  // The user may bring parts of the step. Each of these does nothing where they have not.
  virtual at::Tensor own_loss() { return {}; }
  virtual void step_own_optimizer() {}
  [[nodiscard]] virtual bool has_own_step() const { return false; }
  virtual void run_own_step(const std::function<void(Phase)>& /*turn_to*/) {}
};

}  // namespace memcast
