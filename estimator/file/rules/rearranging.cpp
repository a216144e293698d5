// Operators that move elements: flips, rolls, padding and sliding windows.
#include <ATen/native/IndexKernel.h>
#include <ATen/native/TensorTransformations.h>
#include <ATen/native/UnfoldBackward.h>

#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

Tensor roll(const Tensor& input, IntArrayRef shifts, IntArrayRef dims) {
  if (dims.size() != 1 || shifts.size() != 1) return at::native::roll_common(input, shifts, dims);
  return empty_contiguous_like(input.contiguous());
}

Tensor reflection_pad2d(const Tensor& input, IntArrayRef padding) {
  TORCH_CHECK((input.dim() == 3 || input.dim() == 4) && padding.size() == 4,
              "reflection_pad2d needs a 3D or 4D input and four paddings");
  std::vector<int64_t> sizes = input.sizes().vec();
  for (std::size_t side = 0; side < padding.size(); ++side) {
    const std::size_t dim = sizes.size() - 1 - (side / 2);
    TORCH_CHECK(padding[side] < input.sizes()[dim], "Padding size should be less than the input dimension");
    sizes[dim] += padding[side];
  }
  Tensor output = empty_as(input, sizes);
  needs_first_contiguous(input);
  return output;
}

Tensor reflection_pad2d_backward(const Tensor& gradient, const Tensor& input) {
  Tensor result = empty_contiguous_like(input);
  needs_first_contiguous(gradient);
  return result;
}

// Overlapping windows are gathered by position along the unfolded dimension.
void unfold_backward(Tensor& result, const Tensor& gradient, int64_t dim, int64_t size, int64_t step) {
  const int64_t covered =
      result.dim() > 0 ? ((gradient.size(at::maybe_wrap_dim(dim, result.dim())) - 1) * step) + size : 1;
  const Tensor positions = empty_as(result, {covered}, at::kLong);
}

int64_t window_count(IntArrayRef image, IntArrayRef kernel, IntArrayRef dilation, IntArrayRef padding,
                     IntArrayRef stride) {
  int64_t count = 1;
  for (std::size_t dim = 0; dim < 2; ++dim) {
    const int64_t slack = image.at(dim) + (2 * padding.at(dim)) - (dilation.at(dim) * (kernel.at(dim) - 1)) - 1;
    TORCH_CHECK(slack >= 0 && stride.at(dim) > 0, "a window of ", kernel, " does not slide over ", image);
    count *= (slack / stride[dim]) + 1;
  }
  return count;
}

Tensor im2col(const Tensor& input, IntArrayRef kernel, IntArrayRef dilation, IntArrayRef padding, IntArrayRef stride) {
  TORCH_CHECK(input.dim() == 3 || input.dim() == 4, "Expected a 3D or 4D input, but got ", input.sizes());
  const int64_t windows = window_count({input.size(-2), input.size(-1)}, kernel, dilation, padding, stride);
  // The output starts as a copy of the input's shape, and is resized.
  Tensor output = empty_contiguous_like(input);
  const Tensor contiguous = input.contiguous();
  output.resize_({input.dim() == 4 ? input.size(0) : 1, input.size(-3) * kernel[0] * kernel[1], windows});
  return input.dim() == 4 ? output : output.squeeze(0);
}

Tensor col2im(const Tensor& input, IntArrayRef image, IntArrayRef kernel, IntArrayRef dilation, IntArrayRef padding,
              IntArrayRef stride) {
  TORCH_CHECK(input.dim() == 2 || input.dim() == 3, "Expected a 2D or 3D input, but got ", input.sizes());
  const int64_t windows = window_count(image, kernel, dilation, padding, stride);
  const int64_t window = kernel[0] * kernel[1];
  TORCH_CHECK(window > 0 && input.size(-2) % window == 0 && input.size(-1) == windows, input.sizes(),
              " does not hold the windows of an image of ", image);
  Tensor output = empty_contiguous_like(input);
  const Tensor contiguous = input.contiguous();
  output.resize_({input.dim() == 3 ? input.size(0) : 1, input.size(-2) / window, image[0], image[1]});
  return input.dim() == 3 ? output : output.squeeze(0);
}

/// The entries on and below a diagonal. Row `i` has `i + offset + 1` of them, within the matrix.
int64_t lower_count(int64_t rows, int64_t columns, int64_t offset) {
  const auto up_to = [](int64_t last) { return last > 0 ? last * (last + 1) / 2 : 0; };
  return up_to(rows + offset) - up_to(offset) - (up_to(rows + offset - columns) - up_to(offset - columns));
}

Tensor pairs_of(int64_t count, std::optional<at::ScalarType> dtype) {
  return at::empty({2, count}, at::device(at::kCUDA).dtype(dtype.value_or(at::kLong)));
}

Tensor lower_indices(int64_t rows, int64_t columns, int64_t offset, std::optional<at::ScalarType> dtype) {
  return pairs_of(lower_count(rows, columns, offset), dtype);
}

Tensor upper_indices(int64_t rows, int64_t columns, int64_t offset, std::optional<at::ScalarType> dtype) {
  return pairs_of((rows * columns) - lower_count(rows, columns, offset - 1), dtype);
}

}  // namespace

void add_rearranging(RuleBook& book) {
  stubs_allocate_nothing(at::native::flip_stub);
  at::native::unfold_backward_stub.set_cuda_dispatch_ptr(unfold_backward);
  book.kernel({"roll"}, roll);
  book.scratch({"reflection_pad1d.out", "reflection_pad1d_backward.grad_input", "reflection_pad3d.out"},
               needs_first_contiguous);
  book.kernel({"reflection_pad2d"}, reflection_pad2d);
  book.kernel({"reflection_pad2d_backward"}, reflection_pad2d_backward);
  book.kernel({"replication_pad2d_backward", "replication_pad3d_backward"}, contiguous_like_second);
  book.kernel({"tril_indices"}, lower_indices);
  book.kernel({"triu_indices"}, upper_indices);
  book.kernel({"im2col"}, im2col);
  book.kernel({"col2im"}, col2im);
  book.mark_approximate({"_chunk_cat"});  // Its stand-in pads each input, which the kernel need not.
}

}  // namespace memcast::rules
