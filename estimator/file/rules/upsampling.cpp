// Upsampling and grid sampling.
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

// Each rule takes the tensor that its kernel reads, and the one that it writes, which is the operator's last argument.

bool is_channels_last(const Tensor& tensor) { return tensor.suggest_memory_format() == MemoryFormat::ChannelsLast; }

/// For a kernel that reads and writes only contiguous tensors.
void through_contiguous(const Tensor& from, const Tensor& to) {
  const Tensor contiguous_to = contiguous_output(to);
  const Tensor contiguous_from = from.contiguous();
}

/// A channels-last kernel pays off only from some number of channels on.
bool takes_channels_last_kernel(const Tensor& from, const Tensor& to, int64_t fewest_channels) {
  return is_channels_last(from) && from.size(1) >= fewest_channels && to.is_contiguous(MemoryFormat::ChannelsLast);
}

void nearest_2d_pass(const Tensor& from, const Tensor& to) {
  if (from.sizes() == to.sizes()) return;
  if (takes_channels_last_kernel(from, to, 4)) {
    const Tensor formatted = from.contiguous(MemoryFormat::ChannelsLast);
  } else {
    through_contiguous(from, to);
  }
}

void nearest_2d(const Tensor& input, Unused /*size*/, Unused /*height*/, Unused /*width*/, const Tensor& output) {
  nearest_2d_pass(input, output);
}

void nearest_2d_backward(const Tensor& gradient, Unused /*output_size*/, Unused /*input_size*/, Unused /*height*/,
                         Unused /*width*/, const Tensor& result) {
  nearest_2d_pass(gradient, result);
}

void nearest_3d(const Tensor& input, Unused /*size*/, Unused /*depth*/, Unused /*height*/, Unused /*width*/,
                const Tensor& output) {
  through_contiguous(input, output);
}

void nearest_3d_backward(const Tensor& gradient, Unused /*output_size*/, Unused /*input_size*/, Unused /*depth*/,
                         Unused /*height*/, Unused /*width*/, const Tensor& result) {
  const Tensor contiguous_gradient = gradient.contiguous();
  const Tensor contiguous_result = contiguous_output(result);
}

// The general kernel takes any strides.
void bilinear(const Tensor& input, Unused /*size*/, Unused /*corners*/, Unused /*height*/, Unused /*width*/,
              const Tensor& output) {
  if (input.sizes() != output.sizes() && takes_channels_last_kernel(input, output, 16)) {
    const Tensor formatted = input.contiguous(MemoryFormat::ChannelsLast);
  }
}

void bilinear_backward(const Tensor& gradient, Unused /*output_size*/, Unused /*input_size*/, Unused /*corners*/,
                       Unused /*height*/, Unused /*width*/, const Tensor& result) {
  nearest_2d_pass(gradient, result);
}

void trilinear_backward(const Tensor& gradient, Unused /*output_size*/, Unused /*input_size*/, Unused /*corners*/,
                        Unused /*depth*/, Unused /*height*/, Unused /*width*/, const Tensor& result) {
  const Tensor contiguous_gradient = gradient.contiguous();
  const Tensor contiguous_result = contiguous_output(result);
}

void antialiased(const Tensor& input, Unused /*size*/, Unused /*corners*/, Unused /*height*/, Unused /*width*/,
                 const Tensor& output) {
  through_contiguous(input, output);
}

// Grid sampling. LibTorch takes cuDNN for the bilinear 2-D case with aligned corners, and its own kernels otherwise.

Tensor sample(const Tensor& input, const Tensor& grid) {
  require_floating(input);
  require_dtype_of(input, grid);
  TORCH_CHECK(input.dim() == grid.dim() && input.size(0) == grid.size(0) && grid.size(-1) == input.dim() - 2,
              "a grid of ", grid.sizes(), " cannot sample ", input.sizes());
  std::vector<int64_t> sizes{input.size(0), input.size(1)};
  sizes.insert(sizes.end(), grid.sizes().begin() + 1, grid.sizes().end() - 1);
  return empty_as(input, sizes);
}

std::tuple<Tensor, Tensor> sample_backward(Unused /*gradient*/, const Tensor& input, const Tensor& grid,
                                           Unused /*interpolation*/, Unused /*padding*/, Unused /*corners*/,
                                           std::array<bool, 2> wanted) {
  return {wanted[0] ? empty_contiguous_like(input) : Tensor(), empty_contiguous_like(grid)};
}

/// cuDNN takes any strides but zero.
Tensor unbroadcast(const Tensor& tensor) {
  return std::ranges::count(tensor.strides(), 0) > 0 ? tensor.contiguous() : tensor;
}

Tensor sample_with_cudnn(const Tensor& any_input, const Tensor& grid) {
  const Tensor input = unbroadcast(any_input);
  return sample(input, grid.contiguous());
}

std::tuple<Tensor, Tensor> sample_with_cudnn_backward(const Tensor& any_input, const Tensor& any_grid,
                                                      const Tensor& any_gradient) {
  const Tensor input = unbroadcast(any_input);
  const Tensor grid = any_grid.contiguous();
  const Tensor gradient = unbroadcast(any_gradient);
  return {empty_contiguous_like(input), empty_contiguous_like(grid)};
}

}  // namespace

void add_upsampling(RuleBook& book) {
  book.scratch({"_upsample_nearest_exact1d.out", "_upsample_nearest_exact1d_backward.grad_input",
                "upsample_nearest1d.out", "upsample_nearest1d_backward.grad_input",
                "upsample_linear1d_backward.grad_input", "upsample_bicubic2d_backward.grad_input"},
               needs_first_contiguous);
  book.scratch({"upsample_nearest2d.out", "_upsample_nearest_exact2d.out"}, nearest_2d);
  book.scratch({"upsample_nearest2d_backward.grad_input", "_upsample_nearest_exact2d_backward.grad_input"},
               nearest_2d_backward);
  book.scratch({"upsample_nearest3d.out", "_upsample_nearest_exact3d.out"}, nearest_3d);
  book.scratch({"upsample_nearest3d_backward.grad_input", "_upsample_nearest_exact3d_backward.grad_input"},
               nearest_3d_backward);
  book.scratch({"upsample_bilinear2d.out"}, bilinear);
  book.scratch({"upsample_bilinear2d_backward.grad_input"}, bilinear_backward);
  book.scratch({"_upsample_bilinear2d_aa.out", "_upsample_bicubic2d_aa.out"}, antialiased);
  book.scratch({"_upsample_bilinear2d_aa_backward.grad_input", "_upsample_bicubic2d_aa_backward.grad_input"},
               needs_first_contiguous);
  book.scratch({"upsample_trilinear3d_backward.grad_input"}, trilinear_backward);

  book.kernel({"grid_sampler_2d", "grid_sampler_3d"}, sample);
  book.kernel({"grid_sampler_2d_backward", "grid_sampler_3d_backward"}, sample_backward);
  book.kernel({"cudnn_grid_sampler"}, sample_with_cudnn);
  book.kernel({"cudnn_grid_sampler_backward"}, sample_with_cudnn_backward);
}

}  // namespace memcast::rules
