// Reductions and scans.
#include <ATen/OpMathType.h>
#include <ATen/native/Normalization.h>
#include <ATen/native/ReduceAllOps.h>
#include <ATen/native/ReduceOps.h>
#include <ATen/native/ReduceOpsUtils.h>
#include <ATen/native/TensorCompare.h>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/cub.h"
#include "estimator/file/rules/kit.h"
#include "estimator/file/rules/reduction_buffers.h"

namespace memcast::rules {
namespace {

constexpr Bytes kValueAndIndex = 16;

Bytes size_of(at::ScalarType dtype) { return static_cast<Bytes>(c10::elementSize(dtype)); }

void in_full_precision(at::TensorIterator& operands) {
  run_reduction(operands, size_of(at::toOpMathType(operands.input_dtype())));
}

void in_own_dtype(at::TensorIterator& operands) { run_reduction(operands, size_of(operands.input_dtype())); }
void of_flags(at::TensorIterator& operands) {
  run_reduction(operands, modelled_release().reduces_flags_as_bytes ? 1 : size_of(operands.input_dtype()));
}

void with_index(at::TensorIterator& operands) { run_reduction(operands, kValueAndIndex); }
void norm(at::TensorIterator& operands, const at::Scalar& /*order*/) { in_full_precision(operands); }
void variance(at::TensorIterator& operands, double /*correction*/, bool /*take_root*/) { run_variance(operands); }

void extreme_along(const Tensor& values, const Tensor& indices, const Tensor& input, int64_t dim, bool keep_dim) {
  auto operands = at::meta::make_reduction(input, values, indices, dim, keep_dim, input.scalar_type(), at::kLong);
  with_index(operands);
}

void extreme_of_all(Tensor& result, const Tensor& input) {
  auto operands = at::native::make_reduction("extreme", result, input, IntArrayRef(), false, input.scalar_type());
  in_own_dtype(operands);
}

void both_extremes(const Tensor& input, int64_t dim, bool keep_dim, Tensor& least, Tensor& most) {
  auto operands = at::native::make_reduction("aminmax", least, most, input, dim, keep_dim, input.scalar_type());
  run_reduction(operands, 2 * input.element_size());
}

void both_extremes_of_all(const Tensor& input, Tensor& least, Tensor& most) {
  auto operands = at::native::make_reduction("aminmax", least, most, input, IntArrayRef(), false, input.scalar_type());
  run_reduction(operands, 2 * input.element_size());
}

void hash(at::TensorIterator& operands) { run_reduction(operands, size_of(at::kUInt64)); }

Tensor count_nonzero(const Tensor& input, IntArrayRef dims) { return input.ne(0).sum(dims); }

Tensor trace(const Tensor& matrix) {
  TORCH_CHECK(matrix.dim() == 2, "expected a matrix");
  return matrix.diagonal().sum();
}

// Running sums, products and extremes. A scan of the whole tensor is CUB's, and one of many rows needs no scratch.

void scan(const Tensor& result, const Tensor& input, int64_t dim) {
  const Tensor contiguous_result = contiguous_output(result);
  const Tensor contiguous_input = input.contiguous();
  if (input.numel() == input.size(dim)) cub::scan(input.numel(), input.element_size());
}

Tensor log_sum_exp(const Tensor& input, int64_t dim) {
  require_floating(input);
  Tensor result = empty_contiguous_like(input);
  if (input.dim() > 0 && input.numel() > 0) scan(result, input, dim);
  return result;
}

void extreme(const Tensor& input, const Tensor& values, const Tensor& indices) {
  const Tensor contiguous_values = contiguous_output(values);
  const Tensor contiguous_indices = contiguous_output(indices);
  needs_first_contiguous(input);
}

}  // namespace

void add_reductions(RuleBook& book) {
  book.host_code(
      {"sum.IntList_out", "mean.out",        "prod.int_out", "norm.out",   "norm.dtype_out", "linalg_vector_norm.out",
       "amax.out",        "amin.out",        "argmax.out",   "argmin.out", "max.dim_max",    "min.dim_min",
       "all.out",         "all.all_out",     "all.dims_out", "any.out",    "any.all_out",    "any.dims_out",
       "aminmax.out",     "hash_tensor.out", "renorm.out"});
  book.kernel({"count_nonzero.dim_IntList"}, count_nonzero);
  book.kernel({"trace"}, trace);
  const auto set = [](auto* rule, auto&... stubs) { (stubs.set_cuda_dispatch_ptr(rule), ...); };
  using namespace at::native;  // NOLINT(google-build-using-namespace)
  set(in_full_precision, sum_stub, nansum_stub, mean_stub, prod_stub);
  set(in_own_dtype, max_values_stub, min_values_stub);
  set(of_flags, and_stub, or_stub);
  set(with_index, argmax_stub, argmin_stub);
  set(rules::norm, norm_stub);
  set(variance, std_var_stub);
  set(extreme_along, max_stub, min_stub);
  set(extreme_of_all, max_all_stub, min_all_stub);
  set(both_extremes, aminmax_stub);
  set(both_extremes_of_all, aminmax_allreduce_stub);
  set(hash, xor_sum_stub);
  stubs_allocate_nothing(renorm_scale_factor_stub);

  book.host_code({"cumsum.out", "cumprod.out"});
  at::native::cumsum_stub.set_cuda_dispatch_ptr(scan);
  at::native::cumprod_stub.set_cuda_dispatch_ptr(scan);
  book.kernel({"_logcumsumexp"}, log_sum_exp);
  book.kernel({"_cummax_helper", "_cummin_helper"}, extreme);
}

}  // namespace memcast::rules
