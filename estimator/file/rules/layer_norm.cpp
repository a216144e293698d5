// Layer, RMS and weight normalization.
#include <ATen/native/layer_norm.h>

#include <algorithm>

#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

/// One value for each normalized row, in a shape that broadcasts over the input.
Tensor statistic(const Tensor& input, IntArrayRef normalized) {
  std::vector<int64_t> sizes = input.sizes().vec();
  std::fill(sizes.end() - std::ssize(normalized), sizes.end(), 1);
  return empty_as(input, sizes, accumulator_of(input));
}

void check_rows(const Tensor& input, IntArrayRef normalized, const Tensor& weight, const Tensor& bias) {
  at::native::_check_layer_norm_inputs(input, normalized, weight, bias);
  require_floating(input);
  require_dtype_of(input, weight);
  require_dtype_of(input, bias);
}

std::tuple<Tensor, Tensor, Tensor> layer_norm(const Tensor& any_input, IntArrayRef normalized, const Tensor& weight,
                                              const Tensor& bias) {
  check_rows(any_input, normalized, weight, bias);
  const Tensor input = any_input.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
  const Tensor contiguous_bias = contiguous_if_defined(bias);
  return {empty_contiguous_like(input), statistic(input, normalized), statistic(input, normalized)};
}

// With very many short rows, a block for each group of columns would leave the card idle. Blocks then split the rows
// too, and a sum joins their results.
void sum_over_rows(const Tensor& input, IntArrayRef normalized, Tensor& weight_gradient, Tensor& bias_gradient) {
  constexpr int64_t kTile = 32;
  constexpr int64_t kMostRowsUnsplit = 65536;
  constexpr int64_t kMostBlocks = 32768;
  const int64_t columns = c10::multiply_integers(normalized);
  const int64_t rows = columns > 0 ? input.numel() / columns : 0;
  if (rows <= kMostRowsUnsplit || columns / kTile >= card().multiprocessors / 2) return;
  const int64_t splits = std::min(ceil_div(rows, kTile), kMostBlocks / ceil_div(columns, kTile));
  const auto parts_of = [&](const Tensor& sum) { return sum.defined() ? empty_as(sum, {splits, columns}) : sum; };
  const Tensor weight_parts = parts_of(weight_gradient);
  const Tensor bias_parts = parts_of(bias_gradient);
  if (weight_parts.defined()) weight_gradient = weight_parts.sum(0).view(normalized);
  if (bias_parts.defined()) bias_gradient = bias_parts.sum(0).view(normalized);
}

std::tuple<Tensor, Tensor, Tensor> layer_norm_backward(const Tensor& any_gradient, const Tensor& any_input,
                                                       IntArrayRef normalized, Unused /*mean*/, Unused /*deviation*/,
                                                       const Tensor& weight, const Tensor& bias,
                                                       std::array<bool, 3> wanted) {
  const Tensor input = any_input.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
  const Tensor contiguous_bias = contiguous_if_defined(bias);
  const Tensor input_gradient = wanted[0] ? empty_contiguous_like(input) : Tensor();
  Tensor weight_gradient = wanted[1] ? empty_contiguous_like(weight) : Tensor();
  Tensor bias_gradient = wanted[2] ? empty_contiguous_like(bias) : Tensor();
  const Tensor gradient = any_gradient.contiguous();
  sum_over_rows(input, normalized, weight_gradient, bias_gradient);
  return {input_gradient, weight_gradient, bias_gradient};
}

std::tuple<Tensor, Tensor> rms_norm(const Tensor& any_input, IntArrayRef normalized, const Tensor& weight) {
  check_rows(any_input, normalized, weight, {});
  const Tensor input = any_input.contiguous();
  const Tensor contiguous_weight = contiguous_if_defined(weight);
  return {empty_contiguous_like(input), statistic(input, normalized)};
}

std::tuple<Tensor, Tensor> rms_norm_backward(const Tensor& gradient, const Tensor& input, IntArrayRef normalized,
                                             Unused deviation, const Tensor& weight, std::array<bool, 2> wanted) {
  const auto gradients =
      layer_norm_backward(gradient, input, normalized, {}, deviation, weight, {}, {wanted[0], wanted[1], false});
  return {std::get<0>(gradients), std::get<1>(gradients)};
}

std::tuple<Tensor, Tensor> weight_norm(const Tensor& direction, const Tensor& length) {
  return {empty_contiguous_like(direction), empty_as(length, length.sizes(), accumulator_of(length))};
}

std::tuple<Tensor, Tensor> weight_norm_backward(Unused /*gradient*/, const Tensor& direction, const Tensor& length) {
  return {empty_contiguous_like(direction), empty_contiguous_like(length)};
}

}  // namespace

void add_layer_norm(RuleBook& book) {
  book.kernel({"native_layer_norm"}, layer_norm);
  book.kernel({"native_layer_norm_backward"}, layer_norm_backward);
  book.kernel({"_fused_rms_norm"}, rms_norm);
  book.kernel({"_fused_rms_norm_backward"}, rms_norm_backward);
  book.kernel({"_weight_norm_interface"}, weight_norm);
  book.kernel({"_weight_norm_interface_backward"}, weight_norm_backward);
}

}  // namespace memcast::rules
