// Element-by-element operators. Most are structured and need no rule, since their kernels allocate nothing.
#include <ATen/TensorIterator.h>
#include <ATen/native/Activation.h>
#include <ATen/native/BinaryOps.h>
#include <ATen/native/Fill.h>
#include <ATen/native/LinearAlgebra.h>
#include <ATen/native/TensorCompare.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/native/UnaryOps.h>
#include <ATen/ops/silu_backward.h>
#include <torch/version.h>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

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

}  // namespace

void add_pointwise(RuleBook& book) {
  using namespace at::native;  // NOLINT(google-build-using-namespace)
  stubs_allocate_nothing(abs_stub, angle_stub, conj_physical_stub, logit_stub, nan_to_num_stub, logical_not_stub,
                         logical_and_stub, logical_or_stub, logical_xor_stub, div_floor_stub, lshift_stub, rshift_stub,
                         where_kernel, fill_stub, hardswish_stub, hardswish_backward_stub, hardtanh_backward_stub,
                         mish_backward_stub, prelu_stub, prelu_backward_stub);
  stubs_allocate_nothing(complex_stub, polar_stub, frexp_stub, kaiser_window_stub, addr_stub);
#if TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 11
  if (modelled_release().has_ldexp_kernel) stubs_allocate_nothing(ldexp_stub);
#endif

  book.kernel({"masked_fill_.Scalar", "masked_fill_.Tensor"}, masked_fill);
  book.kernel({"log_sigmoid_forward"}, log_sigmoid);
  book.kernel({"log_sigmoid_backward"}, like_first);
  book.kernel({"silu_backward"}, silu_backward);
  book.host_code({"pow.Scalar_out"});
  book.kernel({"glu_backward"}, contiguous_like_second);
  book.kernel({"_assert_async", "_assert_async.msg"}, allocates_nothing);
}

}  // namespace memcast::rules
