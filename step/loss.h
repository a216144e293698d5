#pragma once

#include <ATen/core/Tensor.h>

#include <string>
#include <utility>

#include "step/options.h"

namespace memcast {

/// Makes a loss of a model's first output.
class LossFunction {
 public:
  LossFunction(Loss kind, std::string model_name) : kind_(kind), model_name_(std::move(model_name)) {}

  /// Throws BadInput.
  at::Tensor operator()(const at::Tensor& output);

  /// Only the first output tells its shape, so it is made then. From there on it is kept, as the inputs are.
  [[nodiscard]] const at::Tensor& target() const { return target_; }

 private:
  const at::Tensor& target_like(c10::IntArrayRef shape, c10::ScalarType dtype);
  at::Tensor cross_entropy(const at::Tensor& logits);

  Loss kind_;
  std::string model_name_;
  at::Tensor target_;
};

}  // namespace memcast
