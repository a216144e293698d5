// Element-by-element operators. Most are structured and need no rule, since their kernels allocate nothing.
#include <ATen/TensorIterator.h>
#include <ATen/native/Activation.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/Fill.h>
#include <ATen/native/TensorCompare.h>
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/silu_backward.h>

#include "estimator/rules/kit.h"

namespace memcast::rules {
namespace {

void masked_fill(const Tensor& self, const Tensor& mask) {
  TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_fill only supports boolean masks, but got ", mask.scalar_type());
  const Tensor must_broadcast = mask.expand(self.sizes());
}

// The buffer serves only the CPU kernel, and stays empty.
std::tuple<Tensor, Tensor> log_sigmoid(const Tensor& input) { return {at::empty_like(input), empty_as(input, {0})}; }

Tensor silu_backward(const Tensor& gradient, const Tensor& input) {
  Tensor result = empty_as(gradient, {0});
  return at::silu_backward_out(result, gradient, input);
}

Tensor glu_backward(const Tensor& /*gradient*/, const Tensor& input) { return empty_contiguous_like(input); }

void bernoulli(const at::TensorBase& self, const at::TensorBase& probabilities, std::optional<at::Generator> /*rng*/) {
  const Tensor converted = Tensor(probabilities).to(self.scalar_type() == at::kDouble ? at::kDouble : at::kFloat);
}

std::vector<Tensor> like_each(const std::vector<Tensor>& tensors) {
  std::vector<Tensor> results;
  results.reserve(tensors.size());
  for (const Tensor& tensor : tensors) results.push_back(at::empty_like(tensor));
  return results;
}

}  // namespace

void add_pointwise(RuleBook& book) {
  using namespace at::native;  // NOLINT(google-build-using-namespace)
  stubs_allocate_nothing(abs_stub, angle_stub, conj_physical_stub, logit_stub, nan_to_num_stub, logical_not_stub,
                         logical_and_stub, logical_or_stub, logical_xor_stub, div_floor_stub, lshift_stub, rshift_stub,
                         where_kernel, fill_stub, hardswish_stub, hardswish_backward_stub, hardtanh_backward_stub,
                         mish_backward_stub, prelu_stub, prelu_backward_stub);
  stubs_allocate_nothing(bernoulli_scalar_stub, cauchy_stub, exponential_stub, geometric_stub, log_normal_stub,
                         normal_stub, uniform_stub, random_stub, random_from_to_stub);
  bernoulli_tensor_stub.set_cuda_dispatch_ptr(bernoulli);

  book.kernel({"masked_fill_.Scalar", "masked_fill_.Tensor"}, masked_fill);
  book.kernel({"log_sigmoid_forward"}, log_sigmoid);
  book.kernel({"log_sigmoid_backward"}, like_first);
  book.kernel({"silu_backward"}, silu_backward);
  book.host_code({"pow.Scalar_out"});
  book.kernel({"glu_backward"}, glu_backward);
  book.kernel({"_assert_async", "_assert_async.msg"}, allocates_nothing);

  book.kernel({"_foreach_add_.List", "_foreach_add_.Scalar", "_foreach_mul_.Scalar", "_foreach_div_.Scalar",
               "_foreach_lerp_.Scalar", "_foreach_addcmul_.Scalar", "_foreach_addcdiv_.Scalar"},
              allocates_nothing);
  book.kernel({"_foreach_sqrt"}, like_each);
}

}  // namespace memcast::rules
