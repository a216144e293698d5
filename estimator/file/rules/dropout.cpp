#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

// The mask is bool on CUDA, and is allocated before the output.
std::tuple<Tensor, Tensor> dropout(const Tensor& input) {
  const Tensor mask = at::empty_like(input, at::kBool);
  return {at::empty_like(input), mask};
}

Tensor dropout_backward(const Tensor& gradient) { return at::empty_like(gradient, gradient.suggest_memory_format()); }

}  // namespace

void add_dropout(RuleBook& book) {
  book.kernel({"native_dropout"}, dropout);
  book.kernel({"native_dropout_backward"}, dropout_backward);
}

}  // namespace memcast::rules
