#include <ATen/native/group_norm.h>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

// Weight, bias and statistics are folded into a scale and a shift for each channel of each sample.
void group_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, int64_t samples, int64_t channels,
                int64_t pixels, int64_t groups, double /*epsilon*/, Tensor& /*output*/, Tensor& /*mean*/,
                Tensor& /*deviation*/) {
  require_floating(input);
  require_dtype_of(input, weight);
  require_dtype_of(input, bias);
  const bool widens = modelled_release().has_float_group_statistics && input.scalar_type() != accumulator_of(input);
  const Tensor wide_mean = empty_as(input, {widens ? samples : 0, groups}, accumulator_of(input));
  const Tensor wide_deviation = at::empty_like(wide_mean);
  if (pixels == 1 || (!weight.defined() && !bias.defined() && input.is_contiguous())) return;
  const Tensor scale = empty_as(input, {samples, channels}, accumulator_of(input));
  const Tensor shift = at::empty_like(scale);
}

void group_norm_backward(const Tensor& /*gradient*/, const Tensor& input, const Tensor& /*mean*/,
                         const Tensor& /*deviation*/, const Tensor& weight, int64_t samples, int64_t channels,
                         int64_t pixels, int64_t groups, Tensor& input_gradient, Tensor& /*weight_gradient*/,
                         Tensor& /*bias_gradient*/) {
  const bool has_sums = pixels > 1 || !modelled_release().skips_sums_of_single_pixels;
  const Tensor weighted_sums = empty_as(input, {has_sums ? samples : 0, channels}, accumulator_of(input));
  const Tensor sums = at::empty_like(weighted_sums);
  if (!input_gradient.defined()) return;
  const Tensor gradient_factors = empty_as(sums, {0});
  const Tensor input_factors = empty_as(sums, {samples, groups});
  const Tensor offsets = at::empty_like(input_factors);
  if (weight.defined() && pixels > 1 && input.is_contiguous()) gradient_factors.resize_({samples, channels});
}

}  // namespace

void add_group_norm(RuleBook& /*book*/) {
  at::native::GroupNormKernel.set_cuda_dispatch_ptr(group_norm);
  at::native::GroupNormBackwardKernel.set_cuda_dispatch_ptr(group_norm_backward);
}

}  // namespace memcast::rules
