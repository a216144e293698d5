#include "estimator/rules/kit.h"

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

}  // namespace

void add_softmax(RuleBook& book) {
  book.scratch({"_softmax.out", "_log_softmax.out"}, softmax);
  book.scratch({"_softmax_backward_data.out"}, softmax_backward);
  book.scratch({"_log_softmax_backward_data.out"}, log_softmax_backward);
}

}  // namespace memcast::rules
