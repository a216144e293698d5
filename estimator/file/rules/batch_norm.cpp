// LibTorch takes cuDNN where it can, and PyTorch's own kernels for bfloat16, 2-D inputs and layers without weights.
#include <cstdint>  // The next header needs it, and does not include it.
// clang-format off
#include <ATen/native/CanUse32BitIndexMath.h>
// clang-format on
#include <ATen/native/Normalization.h>
#include <ATen/native/ReduceOpsUtils.h>

#include <algorithm>

#include "estimator/file/rules/kit.h"
#include "estimator/file/rules/reduction_buffers.h"

namespace memcast::rules {
namespace {

using ThreeTensors = std::tuple<Tensor, Tensor, Tensor>;

Tensor per_channel(const Tensor& input) { return empty_as(input, {input.size(1)}, accumulator_of(input)); }

std::tuple<Tensor, Tensor, Tensor, Tensor> cudnn(const Tensor& input, const Tensor& weight, Unused /*bias*/,
                                                 Unused /*running_mean*/, Unused /*running_variance*/, bool training) {
  TORCH_CHECK(weight.scalar_type() == accumulator_of(input), "expected a weight of type ", accumulator_of(input),
              " but found ", weight.scalar_type());
  const auto saved = [&] { return training ? per_channel(input) : empty_as(weight, {0}); };
  return {at::empty_like(input, input.suggest_memory_format()), saved(), saved(), raw_bytes(0)};
}

ThreeTensors cudnn_backward(const Tensor& input, const Tensor& gradient, const Tensor& weight) {
  const Tensor formatted_gradient = gradient.contiguous(input.suggest_memory_format());
  return {at::empty_like(input, input.suggest_memory_format()), at::empty_like(weight), at::empty_like(weight)};
}

bool has_channels_innermost(const Tensor& tensor) {
  return tensor.is_contiguous(MemoryFormat::ChannelsLast) || tensor.is_contiguous(MemoryFormat::ChannelsLast3d) ||
         (tensor.is_contiguous() && tensor.stride(1) == 1);
}

enum class Kernel : std::uint8_t { kContiguous, kChannelsLast, kGeneral };

Kernel kernel_for(const Tensor& tensor) {
  if (!at::native::canUse32BitIndexMath(tensor)) return Kernel::kGeneral;
  if (tensor.is_contiguous() && tensor.stride(1) != 1) return Kernel::kContiguous;
  return has_channels_innermost(tensor) ? Kernel::kChannelsLast : Kernel::kGeneral;
}

/// The channels-last kernels split the rows among blocks, which meet in a buffer of some values for each channel.
void stage_channels_last(const Tensor& input, int64_t values_per_channel) {
  constexpr int64_t kThreads = 512;
  constexpr int64_t kRowsPerThread = 16;
  constexpr int64_t kFewestSplits = 8;
  constexpr int64_t kMostSplits = 128;
  const int64_t channels = input.size(1);
  const int64_t rows = input.numel() / channels;
  const int64_t height =
      power_of_two_within(ceil_div(rows, kRowsPerThread), kThreads / power_of_two_within(channels, kWarp));
  const int64_t width = power_of_two_within(channels, kThreads / height);
  const int64_t splits = std::min(ceil_div(rows, height * kRowsPerThread), kMostSplits);
  if (splits < kFewestSplits) return;
  const Tensor staging = empty_as(input, {values_per_channel * channels * splits}, accumulator_of(input));
  const Tensor semaphores = empty_as(input, {ceil_div(channels, width)}, at::kInt);
}

ThreeTensors native(const Tensor& input, const Tensor& weight, const Tensor& bias, Unused /*running_mean*/,
                    Unused /*running_variance*/, bool training) {
  require_floating(input);
  const Tensor output = at::empty_like(input);
  Tensor mean = per_channel(input);
  Tensor deviation = per_channel(input);
  if (training && kernel_for(input) == Kernel::kChannelsLast) stage_channels_last(input, 4);
  if (training && kernel_for(input) == Kernel::kGeneral) {
    std::vector<int64_t> dims{0};
    for (int64_t dim = 2; dim < input.dim(); ++dim) dims.push_back(dim);
    run_variance(at::native::make_reduction("batch_norm", deviation, mean, input, dims, false, mean.scalar_type()));
  }
  if (kernel_for(input) == Kernel::kGeneral) {
    const Tensor unit_weight = weight.defined() ? weight : empty_as(mean, {});
    const Tensor zero_bias = bias.defined() ? bias : empty_as(mean, {});
  }
  return {output, mean, deviation};
}

ThreeTensors native_without_statistics(const Tensor& input, const Tensor& weight, const Tensor& bias, bool training) {
  return native(input, weight, bias, {}, {}, training);
}

Tensor by_channel(const Tensor& tensor) { return tensor.reshape({tensor.size(0), tensor.size(1), -1}); }

Tensor like_if(bool wanted, const Tensor& weight) {
  return wanted && weight.defined() ? empty_contiguous_like(weight) : Tensor();
}

struct Sums {
  Tensor of_gradient;
  Tensor of_gradient_times_input;
  Tensor weight_gradient;
  Tensor bias_gradient;
};

Sums sum_per_channel(const Tensor& gradient, const Tensor& input, const Tensor& weight, std::array<bool, 3> wanted) {
  if (at::native::canUse32BitIndexMath(gradient) && has_channels_innermost(gradient) && has_channels_innermost(input)) {
    Sums sums{per_channel(input), per_channel(input), like_if(true, weight), like_if(true, weight)};
    stage_channels_last(input, 2);
    return sums;
  }
  const Tensor reshaped_input = by_channel(input);
  const Tensor reshaped_gradient = by_channel(gradient);
  const auto for_input = [&] { return wanted[0] ? per_channel(input) : Tensor(); };
  return {for_input(), for_input(), like_if(wanted[1], weight), like_if(wanted[2], weight)};
}

ThreeTensors native_backward(const Tensor& gradient, const Tensor& input, const Tensor& weight, Unused /*running_mean*/,
                             Unused /*running_variance*/, Unused /*mean*/, const Tensor& saved_deviation, bool training,
                             Unused /*epsilon*/, std::array<bool, 3> wanted) {
  const bool needs_sums = training || wanted[1] || wanted[2];
  if (needs_sums && wanted[0] && !has_channels_innermost(input) && at::native::canUse32BitIndexMath(input) &&
      at::native::canUse32BitIndexMath(gradient)) {  // One kernel does it all.
    const Tensor reshaped_input = by_channel(input);
    const Tensor reshaped_gradient = by_channel(gradient);
    return {empty_contiguous_like(input), like_if(wanted[1], weight), like_if(wanted[2], weight)};
  }
  const Tensor deviation = saved_deviation.numel() > 0 ? saved_deviation : per_channel(input);
  const Sums sums = needs_sums ? sum_per_channel(gradient, input, weight, wanted) : Sums();
  const MemoryFormat format = training ? input.suggest_memory_format() : MemoryFormat::Contiguous;
  return {wanted[0] ? at::empty_like(input, format) : Tensor(), sums.weight_gradient, sums.bias_gradient};
}

// The two operators that leave the choice of backend to the kernel.
bool takes_cudnn(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& mean,
                 const Tensor& variance, double epsilon) {
  return at::native::_select_batch_norm_backend(input, weight, bias, mean, variance, true, epsilon) ==
         at::native::BatchNormBackend::Cudnn;
}

std::tuple<Tensor, Tensor, Tensor, Tensor> with_update(const Tensor& input, const Tensor& weight, const Tensor& bias,
                                                       const Tensor& mean, const Tensor& variance, Unused /*momentum*/,
                                                       double epsilon) {
  if (takes_cudnn(input, weight, bias, mean, variance, epsilon)) return cudnn(input, weight, {}, {}, {}, true);
  return std::tuple_cat(native(input, weight, bias, {}, {}, true), std::tuple(raw_bytes(0)));
}

ThreeTensors either_backward(const Tensor& gradient, const Tensor& input, const Tensor& weight, const Tensor& mean,
                             const Tensor& variance, Unused /*saved_mean*/, const Tensor& saved_deviation,
                             bool training, double epsilon, std::array<bool, 3> wanted) {
  if (takes_cudnn(input, weight, weight, mean, variance, epsilon)) return cudnn_backward(input, gradient, weight);
  return native_backward(gradient, input, weight, {}, {}, {}, saved_deviation, training, {}, wanted);
}

}  // namespace

void add_batch_norm(RuleBook& book) {
  book.kernel({"cudnn_batch_norm"}, cudnn);
  book.kernel({"cudnn_batch_norm_backward"}, cudnn_backward);
  book.kernel({"native_batch_norm", "_native_batch_norm_legit"}, native);
  book.kernel({"_native_batch_norm_legit.no_stats"}, native_without_statistics);
  book.kernel({"_batch_norm_with_update"}, with_update);
  book.kernel({"batch_norm_backward"}, either_backward);
  book.kernel({"native_batch_norm_backward"}, native_backward);
}

}  // namespace memcast::rules
