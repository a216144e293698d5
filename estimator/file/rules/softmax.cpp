#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

void softmax(const Tensor& input) {
  require_floating(input);
  needs_first_contiguous(input);
}

void log_softmax_backward(const Tensor& gradient, const Tensor& output) {
  const Tensor contiguous_gradient = gradient.contiguous();
  const Tensor contiguous_output = output.contiguous();
}

void softmax_backward(const Tensor& gradient, const Tensor& output) {
  log_softmax_backward(gradient.mul(output), output);
}

// The fused kernel takes short rows and a contiguous mask. Anything else is masked, and then normalized.
Tensor masked_softmax(const Tensor& input, const Tensor& mask, std::optional<int64_t> given_dim,
                      std::optional<int64_t> mask_kind) {
  constexpr int64_t kLongestRow = 1024;
  constexpr Bytes kMostRowBytes = 4096;
  Tensor output = at::empty_like(input);
  const bool masks_keys = mask_kind == 1 && input.dim() == 4 && mask.dim() == 2;
  const Tensor whole_mask = (masks_keys ? mask.unsqueeze(1).unsqueeze(1) : mask).expand(input.sizes());
  const int64_t dim = given_dim.value_or(input.dim() - 1);
  const bool is_fused = input.size(dim) <= kLongestRow && input.size(dim) * input.element_size() <= kMostRowBytes &&
                        (masks_keys ? mask : whole_mask).is_contiguous() && dim >= input.dim() - 1;
  if (!is_fused) output = input.masked_fill(whole_mask, 0).softmax(dim);
  return output;
}

}  // namespace

void add_softmax(RuleBook& book) {
  book.scratch({"_softmax.out", "_log_softmax.out"}, softmax);
  book.kernel({"_masked_softmax"}, masked_softmax);
  book.scratch({"_softmax_backward_data.out"}, softmax_backward);
  book.scratch({"_log_softmax_backward_data.out"}, log_softmax_backward);
}

}  // namespace memcast::rules
