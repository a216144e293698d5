#include <ATen/core/Reduction.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/PointwiseOps.h>
#include <ATen/ops/sum.h>
#include <ATen/ops/where.h>

#include <algorithm>

#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

void require_labels(const Tensor& input, const Tensor& target, const Tensor& weight) {
  require_floating(input);
  require_dtype_of(input, weight);
  TORCH_CHECK(target.scalar_type() == at::kLong || target.scalar_type() == at::kByte,
              "class labels must be int64, but got ", target.scalar_type());
}

void nll_loss(const Tensor& input, const Tensor& target, const Tensor& weight) {
  require_labels(input, target, weight);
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
  require_labels(input, target, weight);
  const Tensor contiguous_input = input.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
  const Tensor contiguous_target = target.contiguous();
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

// The hinge losses over classes. They find a loss for each sample, and then sum.

void sum_samples(Tensor& loss, const Tensor& input) {
  at::sum_out(loss, empty_as(input, {input.size(0)}), IntArrayRef());
}

Tensor one_label(const Tensor& input, const Tensor& target, Unused /*power*/, Unused /*margin*/, const Tensor& weight,
                 int64_t reduction) {
  require_floating(input);
  const bool is_reduced = reduction != at::Reduction::None;
  Tensor loss = is_reduced || target.dim() == 0 ? empty_as(input, {}) : empty_as(input, {target.size(0)});
  if (input.numel() == 0) return loss;
  const Tensor contiguous_input = input.contiguous();
  const Tensor contiguous_target = target.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
  if (is_reduced && input.dim() == 2) sum_samples(loss, input);
  return loss;
}

Tensor one_label_backward(const Tensor& gradient, const Tensor& input, const Tensor& target, Unused /*power*/,
                          Unused /*margin*/, const Tensor& weight) {
  Tensor result = empty_contiguous_like(input);
  if (input.numel() == 0) return result;
  const Tensor contiguous_input = input.contiguous();
  const Tensor contiguous_gradient = gradient.contiguous();
  const Tensor contiguous_target = target.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
  return result;
}

std::tuple<Tensor, Tensor> many_labels(const Tensor& input, const Tensor& target, int64_t reduction) {
  require_floating(input);
  const Tensor contiguous_input = input.contiguous();
  const Tensor contiguous_target = target.contiguous();
  const Tensor is_label = empty_as(input, target.sizes());
  if (input.dim() < 2) return {empty_as(input, {}), is_label};
  const Tensor of_samples = empty_as(input, {input.size(0)});
  return {reduction == at::Reduction::None ? of_samples : of_samples.sum(), is_label};
}

Tensor many_labels_backward(const Tensor& gradient, const Tensor& input, const Tensor& target) {
  Tensor result = empty_contiguous_like(input);
  const Tensor contiguous_input = input.contiguous();
  const Tensor contiguous_target = target.contiguous();
  const Tensor contiguous_gradient = gradient.contiguous();
  return result;
}

// PyTorch's own kernels for connectionist temporal classification. Their tables are as wide as the longest target.

/// The lengths of the targets and of the inputs, and where each target starts.
std::array<Tensor, 3> upload_lengths(const Tensor& scores) {
  const auto for_each_sample = [&] { return empty_as(scores, {scores.size(1)}, at::kLong); };
  return {for_each_sample(), for_each_sample(), for_each_sample()};
}

// cuDNN's kernel takes only int32 targets, and a workspace that it alone knows.
bool ctc_takes_cudnn(Unused /*scores*/, const Tensor& targets) {
  if (targets.scalar_type() == at::kInt) doubt("cuDNN may run ctc_loss, and PyTorch's own kernel is counted");
  return false;
}

bool takes_miopen() { return false; }  // AMD's library.

std::tuple<Tensor, Tensor> ctc(const Tensor& scores, Unused /*targets*/, Unused /*input_lengths*/,
                               IntArrayRef target_lengths) {
  TORCH_CHECK(scores.dim() == 3 && scores.numel() > 0 && std::ssize(target_lengths) == scores.size(1),
              "ctc_loss needs a target length for each sample of ", scores.sizes());
  const auto lengths = upload_lengths(scores);
  const Tensor alphas = empty_as(scores, {scores.size(1), scores.size(0), (2 * std::ranges::max(target_lengths)) + 1});
  return {empty_as(scores, {scores.size(1)}), alphas};
}

Tensor ctc_backward(Unused /*gradient*/, const Tensor& scores, Unused /*targets*/, Unused /*input_lengths*/,
                    Unused /*target_lengths*/, const Tensor& losses, const Tensor& alphas, Unused /*blank*/,
                    bool zeroes_infinity) {
  const auto lengths = upload_lengths(scores);
  const Tensor betas = empty_contiguous_like(alphas);
  Tensor result = empty_contiguous_like(scores);
  // A large problem gets the blanks' gradient from ordinary operators.
  const bool is_large = (2 * scores.size(0)) + (24 * scores.size(1) / 10) + (2 * scores.size(2) / 10) > 450;
  if (!is_large) return result;
  const Tensor blanks = alphas.slice(2, 0, std::nullopt, 2);
  blanks.add(blanks).logsumexp(2, true);
  if (!zeroes_infinity) return result;
  return at::where(losses.view({1, -1, 1}).eq(0), empty_as(result, {}), result);
}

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

  book.kernel({"multi_margin_loss"}, one_label);
  book.kernel({"multi_margin_loss_backward"}, one_label_backward);
  book.kernel({"multilabel_margin_loss_forward"}, many_labels);
  book.kernel({"multilabel_margin_loss_backward"}, many_labels_backward);

  book.kernel({"_use_cudnn_ctc_loss", "_use_cudnn_ctc_loss.Tensor"}, ctc_takes_cudnn);
  book.kernel({"_use_miopen_ctc_loss", "_use_miopen_ctc_loss.Tensor"}, takes_miopen);
  book.kernel({"_ctc_loss"}, ctc);
  book.kernel({"_ctc_loss_backward"}, ctc_backward);
}

}  // namespace memcast::rules
