#include <ATen/core/Reduction.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/PointwiseOps.h>

#include <algorithm>

#include "estimator/rules/kit.h"

namespace memcast::rules {
namespace {

void nll_loss(const Tensor& input, const Tensor& target, const Tensor& weight) {
  require_floating(input);
  require_dtype_of(input, weight);
  TORCH_CHECK(target.scalar_type() == at::kLong || target.scalar_type() == at::kByte,
              "class labels must be int64, but got ", target.scalar_type());
  const Tensor contiguous_input = input.contiguous();
  const Tensor contiguous_target = target.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
}

void nll_loss_backward(const Tensor& gradient, const Tensor& input, const Tensor& target, const Tensor& weight) {
  const Tensor contiguous_target = target.contiguous();
  const Tensor contiguous_input = input.contiguous();
  const Tensor contiguous_gradient = gradient.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
}

std::tuple<Tensor, Tensor> nll_loss_2d(const Tensor& input, const Tensor& target, const Tensor& weight,
                                       int64_t reduction) {
  TORCH_CHECK(input.dim() == 4 && target.sizes() == IntArrayRef({input.size(0), input.size(2), input.size(3)}),
              "input and target batch or spatial sizes don't match: target ", target.sizes(), ", input ",
              input.sizes());
  const Tensor total_weight = empty_as(input, {});
  if (reduction == at::Reduction::None) {
    const Tensor output = empty_as(input, target.sizes());
    const Tensor contiguous_weight = contiguous_if_defined(weight);
    return {output, total_weight};
  }
  const Tensor output = empty_as(input, {});
  nll_loss(input, target, weight);
  return {output, total_weight};
}

Tensor nll_loss_2d_backward(Unused /*gradient*/, const Tensor& input, const Tensor& target, const Tensor& weight,
                            int64_t reduction) {
  Tensor result = at::empty_like(input);
  TORCH_CHECK(result.is_contiguous(), "grad_input must be contiguous");
  const Tensor contiguous_target = reduction == at::Reduction::None ? target : target.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
  return result;
}

// The reduced loss is copied into the unreduced one's storage, which therefore lives on.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, Unused /*weight*/, int64_t reduction) {
  require_dtype_of(input, target);
  TORCH_CHECK(input.numel() == target.numel(), "the target ", target.sizes(), " does not match ", input.sizes());
  Tensor loss = at::empty_like(input);
  if (reduction != at::Reduction::None) loss.resize_as_(loss.sum());
  return loss;
}

Tensor binary_cross_entropy_backward(Unused /*gradient*/, const Tensor& input) { return at::empty_like(input); }

}  // namespace

void add_losses(RuleBook& book) {
  book.scratch({"nll_loss_forward.output"}, nll_loss);
  book.scratch({"nll_loss_backward.grad_input"}, nll_loss_backward);
  book.kernel({"nll_loss2d_forward"}, nll_loss_2d);
  book.kernel({"nll_loss2d_backward"}, nll_loss_2d_backward);
  book.kernel({"binary_cross_entropy"}, binary_cross_entropy);
  book.kernel({"binary_cross_entropy_backward"}, binary_cross_entropy_backward);
  book.host_code({"mse_loss.out", "smooth_l1_loss.out"});
  stubs_allocate_nothing(at::native::mse_stub, at::native::mse_backward_stub, at::native::smooth_l1_stub,
                         at::native::smooth_l1_backward_stub, at::native::huber_stub, at::native::huber_backward_stub);
}

}  // namespace memcast::rules
