#pragma once

#include <set>
#include <string>

#include "estimator/file/values/scenario.h"
#include "ir/inputs/input_binding.h"
#include "step/observer.h"

namespace memcast {

class UnknownValues;
class PhantomDevice;

/// Tells the phantom device which of the step's tensors are data, and makes the run follow a scenario.
class ValueObserver {
 public:
  ValueObserver(const PhantomDevice& device, UnknownValues& unknown, Scenario& scenario, const BoundInputs& inputs,
                const Timeline& timeline, bool is_stripped);

  void on_mark(const Mark& mark);
  void on_role(const at::Tensor& tensor, const Role& role);

 private:
  [[nodiscard]] bool is_data(const at::Tensor& tensor, const Role& role) const;
  void share_gradients(const at::Tensor& tensor, const Role& role);

  const PhantomDevice& device_;
  UnknownValues& unknown_;
  Scenario& scenario_;
  const Timeline& timeline_;
  bool is_stripped_;

  std::set<std::string> filled_inputs_;
  std::size_t storages_at_load_ = 0;
};

}  // namespace memcast
