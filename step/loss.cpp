#include "step/loss.h"

#include <ATen/autocast_mode.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/mse_loss.h>
#include <ATen/ops/zeros.h>
#include <fmt/format.h>

#include "support/errors.h"

namespace memcast {

at::Tensor LossFunction::operator()(const at::Tensor& output) {
  if (!output.defined() || !output.requires_grad()) {
    throw BadInput(fmt::format("{} cannot be trained: its first output depends on no trainable parameter", model_name_),
                   "Use --mode inference, or export it with the loss as its first output.");
  }
  if (kind_ == Loss::kMean) return output.dim() == 0 ? output : output.mean();
  if (output.dim() == 0) {
    throw BadInput(fmt::format("{} returns one number, which is a loss already", model_name_),
                   fmt::format("Leave out --loss {}.", name_in(kLosses, kind_)));
  }
  if (kind_ == Loss::kCrossEntropy) return cross_entropy(output);
  // Autocast narrows the output, and not the data set's targets.
  const bool is_autocast = at::autocast::is_autocast_enabled(at::kCUDA);
  return at::mse_loss(output, target_like(output.sizes(), is_autocast ? at::kFloat : output.scalar_type()));
}

const at::Tensor& LossFunction::target_like(c10::IntArrayRef shape, c10::ScalarType dtype) {
  if (!target_.defined() || target_.sizes() != shape) target_ = at::zeros(shape, at::device(at::kCUDA).dtype(dtype));
  return target_;
}

/// Three dimensions are taken for a batch of sequences, with the classes last. Otherwise they follow the batch.
at::Tensor LossFunction::cross_entropy(const at::Tensor& logits) {
  const at::Tensor rows = logits.dim() == 3 ? logits.flatten(0, 1) : logits;
  std::vector<std::int64_t> shape = rows.sizes().vec();
  shape.erase(shape.begin() + (shape.size() > 1 ? 1 : 0));
  return at::cross_entropy_loss(rows, target_like(shape, at::kLong));
}

}  // namespace memcast
