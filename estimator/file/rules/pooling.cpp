#include <ATen/native/Pool.h>

#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

// These kernels come in a contiguous and a channels-last form, and follow the input.
void pool(const Tensor& input) {
  require_floating(input);
  const Tensor formatted = input.contiguous(input.suggest_memory_format());
}

void pool_backward(const Tensor& gradient, const Tensor& input) {
  const Tensor formatted_input = input.contiguous(input.suggest_memory_format());
  const Tensor formatted_gradient = gradient.contiguous(input.suggest_memory_format());
}

std::vector<int64_t> with_last(const Tensor& input, IntArrayRef last) {
  const int64_t leading = input.dim() - std::ssize(last);
  TORCH_CHECK(leading == 1 || leading == 2, "cannot pool ", input.sizes(), " to ", last);
  std::vector<int64_t> sizes = input.sizes().slice(0, static_cast<std::size_t>(leading)).vec();
  sizes.insert(sizes.end(), last.begin(), last.end());
  return sizes;
}

MemoryFormat format_2d(const Tensor& input) {
  return input.suggest_memory_format() == MemoryFormat::ChannelsLast ? MemoryFormat::ChannelsLast
                                                                     : MemoryFormat::Contiguous;
}

Tensor adaptive_average_2d(const Tensor& input, IntArrayRef output_size) {
  require_floating(input);
  const Tensor batches = input.dim() == 4 && format_2d(input) == MemoryFormat::Contiguous ? input.contiguous() : input;
  return at::empty(with_last(input, output_size), input.options().memory_format(format_2d(input)));
}

Tensor adaptive_average_2d_backward(const Tensor& gradient, const Tensor& input) {
  Tensor result = at::empty(input.sizes(), input.options().memory_format(format_2d(input)));
  if (format_2d(input) == MemoryFormat::Contiguous) needs_first_contiguous(gradient);
  return result;
}

Tensor adaptive_average_3d(const Tensor& input, IntArrayRef output_size) {
  require_floating(input);
  const Tensor batches = input.dim() == 5 ? input.contiguous() : input;
  return empty_as(input, with_last(input, output_size));
}

Tensor adaptive_average_3d_backward(const Tensor& gradient, const Tensor& input) {
  Tensor result = empty_contiguous_like(input);
  needs_first_contiguous(gradient);
  return result;
}

void adaptive_max_2d(const Tensor& input, Unused /*size*/, const Tensor& output, const Tensor& indices) {
  const Tensor written_output = contiguous_output(output);
  const Tensor written_indices = contiguous_output(indices);
  if (input.dim() == 4) needs_first_contiguous(input);
}

void adaptive_max_2d_backward(const Tensor& gradient, Unused /*input*/, const Tensor& indices, const Tensor& result) {
  const Tensor contiguous_gradient = gradient.contiguous();
  const Tensor contiguous_indices = indices.contiguous();
  const Tensor contiguous_result = contiguous_output(result);
}

MemoryFormat format_3d(const Tensor& input) {
  return input.suggest_memory_format() == MemoryFormat::ChannelsLast3d ? MemoryFormat::ChannelsLast3d
                                                                       : MemoryFormat::Contiguous;
}

std::tuple<Tensor, Tensor> max_3d(const Tensor& input, IntArrayRef kernel, IntArrayRef stride, IntArrayRef padding,
                                  IntArrayRef dilation, bool ceil_mode) {
  require_floating(input);
  std::array<int64_t, 3> pooled{};
  for (std::size_t dim = 0; dim < pooled.size(); ++dim) {
    const auto along = [&](IntArrayRef values) { return values.at(values.size() == 1 ? 0 : dim); };
    pooled.at(dim) =
        at::native::pooling_output_shape(input.size(static_cast<int64_t>(dim) - 3), along(kernel), along(padding),
                                         along(stride.empty() ? kernel : stride), along(dilation), ceil_mode);
    TORCH_CHECK(pooled.at(dim) > 0, "a window of ", kernel, " is larger than the input, ", input.sizes());
  }
  const Tensor output = at::empty(with_last(input, pooled), input.options().memory_format(format_3d(input)));
  const Tensor indices = at::empty_like(output, at::kLong);
  const Tensor formatted_input = input.contiguous(format_3d(input));
  return {output, indices};
}

Tensor max_3d_backward(const Tensor& gradient, const Tensor& input) {
  Tensor result = at::empty(input.sizes(), input.options().memory_format(format_3d(input)));
  const Tensor formatted_gradient = gradient.contiguous(format_3d(input));
  return result;
}

void adaptive_max_3d(const Tensor& input) {
  if (input.dim() == 5) needs_first_contiguous(input);
}

void adaptive_max_3d_backward(const Tensor& gradient, Unused /*input*/, const Tensor& indices) {
  const Tensor contiguous_gradient = gradient.contiguous();
  const Tensor contiguous_indices = indices.contiguous();
}

Tensor unpool(const Tensor& any_input, const Tensor& any_indices, IntArrayRef output_size) {
  TORCH_CHECK(any_input.sizes() == any_indices.sizes(), "the indices ", any_indices.sizes(), " do not match ",
              any_input.sizes());
  const Tensor input = any_input.contiguous();
  const Tensor indices = any_indices.contiguous();
  return empty_as(input, with_last(input, output_size));
}

}  // namespace

void add_pooling(RuleBook& book) {
  book.scratch({"max_pool2d_with_indices.out", "avg_pool2d.out"}, pool);
  book.scratch({"max_pool2d_with_indices_backward.grad_input", "avg_pool2d_backward.grad_input"}, pool_backward);
  book.scratch({"avg_pool3d.out", "avg_pool3d_backward.grad_input"}, needs_first_contiguous);
  book.kernel({"max_pool3d_with_indices"}, max_3d);
  book.kernel({"max_pool3d_with_indices_backward"}, max_3d_backward);
  book.kernel({"_adaptive_avg_pool2d"}, adaptive_average_2d);
  book.kernel({"_adaptive_avg_pool2d_backward"}, adaptive_average_2d_backward);
  book.kernel({"_adaptive_avg_pool3d"}, adaptive_average_3d);
  book.kernel({"_adaptive_avg_pool3d_backward"}, adaptive_average_3d_backward);
  book.scratch({"adaptive_max_pool2d.out"}, adaptive_max_2d);
  book.scratch({"adaptive_max_pool2d_backward.grad_input"}, adaptive_max_2d_backward);
  book.scratch({"adaptive_max_pool3d.out"}, adaptive_max_3d);
  book.scratch({"adaptive_max_pool3d_backward.grad_input"}, adaptive_max_3d_backward);
  book.kernel({"fractional_max_pool2d_backward.grad_input"}, allocates_nothing);  // Its Meta kernel would copy again.
  book.kernel({"fractional_max_pool3d_backward"}, contiguous_like_second);
  book.kernel({"max_unpool2d", "max_unpool3d"}, unpool);
}

}  // namespace memcast::rules
