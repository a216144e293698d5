// LibTorch picks the backend and handles the bias. These are the backends: cuDNN, and PyTorch's own depthwise kernels.
#include <ATen/native/ConvUtils.h>

#include "estimator/file/rules/kit.h"
#include "hardware/allowances.h"

namespace memcast::rules {
namespace {

using TwoGradients = std::tuple<Tensor, Tensor>;

/// Each of cuDNN's three passes makes one tensor from the two others, in the memory format that those suggest.
Tensor run_cudnn(IntArrayRef result_sizes, const Tensor& weight, const Tensor& data) {
  require_floating(data);
  const MemoryFormat format = at::native::cudnn_conv_suggest_memory_format(data, weight);
  Tensor result = at::empty(result_sizes, data.options().memory_format(format));
  if (result.numel() == 0) return result;
  const Tensor formatted_weight = weight.contiguous(format);
  const Tensor formatted_data = data.contiguous(format);
  PhantomDevice::current().note_cudnn_workspace(convolution_allowance(bytes_of(data), bytes_of(result)));
  return result;
}

Tensor run_cudnn_for_weight(const Tensor& weight, const Tensor& output_side, const Tensor& input_side) {
  const MemoryFormat format = at::native::cudnn_conv_suggest_memory_format(input_side, output_side);
  const Tensor formatted_output = output_side.contiguous(format);
  const Tensor formatted_input = input_side.contiguous(format);
  Tensor result = at::empty(weight.sizes(), weight.options().memory_format(format));
  PhantomDevice::current().note_cudnn_workspace(convolution_allowance(bytes_of(input_side), bytes_of(output_side)));
  return result;
}

Tensor convolve_with_cudnn(const Tensor& input, const Tensor& weight, IntArrayRef padding, IntArrayRef stride,
                           IntArrayRef dilation) {
  require_dtype_of(input, weight);
  return run_cudnn(at::native::conv_output_size(input.sizes(), weight.sizes(), padding, stride, dilation), weight,
                   input);
}

Tensor cudnn_transposed(const Tensor& input, const Tensor& weight, IntArrayRef padding, IntArrayRef output_padding,
                        IntArrayRef stride, IntArrayRef dilation, int64_t groups) {
  require_dtype_of(input, weight);
  return run_cudnn(
      at::native::conv_input_size(input.sizes(), weight.sizes(), padding, output_padding, stride, dilation, groups),
      weight, input);
}

TwoGradients run_cudnn_backward(const Tensor& input, const Tensor& gradient, const Tensor& weight,
                                std::array<bool, 2> wanted) {
  return {wanted[0] ? run_cudnn(input.sizes(), weight, gradient) : Tensor(),
          wanted[1] ? run_cudnn_for_weight(weight, gradient, input) : Tensor()};
}

/// The stubs take the geometry and cuDNN's settings, and last which gradients are wanted.
template <class... Settings>
std::array<bool, 2> last_of(Settings... settings) {
  return std::get<sizeof...(Settings) - 1>(std::tuple(settings...));
}

// `to` leaves a gradient that is nearly in the format, so each pass may still copy it.
template <class... Settings>
TwoGradients convolve_with_cudnn_backward(const Tensor& input, const Tensor& gradient, const Tensor& weight,
                                          Settings... settings) {
  return run_cudnn_backward(input, gradient.to(gradient.options(), false, false, input.suggest_memory_format()), weight,
                            last_of(settings...));
}

template <class... Settings>
TwoGradients cudnn_transposed_backward(const Tensor& input, const Tensor& gradient, const Tensor& weight,
                                       Settings... settings) {
  return run_cudnn_backward(input, gradient.contiguous(input.suggest_memory_format()), weight, last_of(settings...));
}

Tensor depthwise_2d(const Tensor& any_input, const Tensor& any_weight, Unused /*kernel*/, const Tensor& any_bias,
                    IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation) {
  require_dtype_of(any_input, any_weight);
  const Tensor input = any_input.contiguous();
  const Tensor weight = any_weight.contiguous();
  const Tensor bias = contiguous_if_defined(any_bias);
  return empty_as(input, at::native::conv_output_size(input.sizes(), weight.sizes(), padding, stride, dilation));
}

TwoGradients depthwise_2d_backward(const Tensor& any_gradient, const Tensor& input, const Tensor& weight,
                                   IntArrayRef /*kernel*/, IntArrayRef /*stride*/, IntArrayRef /*padding*/,
                                   IntArrayRef /*dilation*/, std::array<bool, 2> wanted) {
  const Tensor gradient = any_gradient.contiguous();
  const Tensor weight_gradient = wanted[1] ? empty_as(input.contiguous(), weight.sizes()) : Tensor();
  const Tensor input_gradient = wanted[0] ? empty_as(weight.contiguous(), input.sizes()) : Tensor();
  return {input_gradient, weight_gradient};
}

Tensor depthwise_3d(const Tensor& input, const Tensor& weight, Unused /*kernel*/, const Tensor& bias,
                    IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation) {
  require_dtype_of(input, weight);
  Tensor output =
      empty_as(input, at::native::conv_output_size(input.sizes(), weight.sizes(), padding, stride, dilation));
  const Tensor contiguous_weight = weight.contiguous();
  const Tensor contiguous_bias = contiguous_if_defined(bias);
  return output;
}

std::tuple<Tensor, Tensor, Tensor> depthwise_3d_backward(const Tensor& gradient, const Tensor& input,
                                                         const Tensor& weight, IntArrayRef /*kernel*/,
                                                         IntArrayRef /*stride*/, IntArrayRef /*padding*/,
                                                         IntArrayRef /*dilation*/, std::array<bool, 3> wanted) {
  const Tensor input_gradient = wanted[0] ? empty_contiguous_like(input) : Tensor();
  const Tensor weight_gradient = wanted[1] ? empty_contiguous_like(weight) : Tensor();
  const Tensor contiguous_gradient = gradient.contiguous();
  if (wanted[0]) needs_first_contiguous(weight);
  if (wanted[1]) needs_first_contiguous(input);
  return {input_gradient, weight_gradient, wanted[2] ? gradient.sum({0, 2, 3, 4}) : Tensor()};
}

}  // namespace

void add_convolution(RuleBook& book) {
  book.kernel({"cudnn_convolution"}, convolve_with_cudnn);
  book.kernel({"cudnn_convolution_transpose"}, cudnn_transposed);
  book.kernel({"_conv_depthwise2d"}, depthwise_2d);
  book.kernel({"conv_depthwise3d"}, depthwise_3d);
  at::native::cudnn_convolution_backward_stub.set_cuda_dispatch_ptr(convolve_with_cudnn_backward);
  at::native::cudnn_convolution_transpose_backward_stub.set_cuda_dispatch_ptr(cudnn_transposed_backward);
  at::native::conv_depthwise2d_backward_stub.set_cuda_dispatch_ptr(depthwise_2d_backward);
  at::native::conv_depthwise3d_backward_stub.set_cuda_dispatch_ptr(depthwise_3d_backward);
}

}  // namespace memcast::rules
