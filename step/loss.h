#pragma once

#include <ATen/core/Tensor.h>

#include <span>
#include <string>

#include "job/options.h"
#include "recording/timeline.h"

namespace memcast {

/// Makes a loss of a model's outputs. docs/reference/training.md has the rules.
class LossFunction {
 public:
  LossFunction(const StepOptions& options, std::string model_name)
      : kind_(options.loss), takes_all_(options.loss_of == LossOf::kAll), model_name_(std::move(model_name)) {}

  /// Throws BadInput.
  at::Tensor operator()(std::span<const at::Tensor> outputs);

  /// Only the first output tells its shape, so it is made then. From there on it is kept, as the inputs are.
  [[nodiscard]] const at::Tensor& target() const { return target_; }
  [[nodiscard]] const LossSource& source() const { return source_; }

 private:
  at::Tensor loss_of(const at::Tensor& output);
  const at::Tensor& target_like(c10::IntArrayRef shape, c10::ScalarType dtype);
  at::Tensor cross_entropy(const at::Tensor& logits);

  Loss kind_;
  bool takes_all_;
  std::string model_name_;
  at::Tensor target_;
  LossSource source_;
};

}  // namespace memcast
