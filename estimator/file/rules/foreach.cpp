// Operators on lists of tensors. Most need no rule: their one kernel allocates what LibTorch's loop over the list does.
#include <ATen/OpMathType.h>
#include <ATen/native/ForeachUtils.h>
#include <ATen/ops/linalg_vector_norm.h>

#include <cmath>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

using Tensors = std::vector<Tensor>;

constexpr int64_t kChunk = 65536;  // The elements of one thread block.

Tensors like_each(const Tensors& tensors) {
  Tensors results;
  results.reserve(tensors.size());
  for (const Tensor& tensor : tensors) results.push_back(at::empty_like(tensor));
  return results;
}

/// A table with a row for each tensor that is as long as the largest needs, unless the rows are packed.
int64_t count_chunks(const Tensors& tensors) {
  const int64_t largest = std::ranges::max(tensors, {}, &Tensor::numel).numel();
  int64_t chunks = 0;
  for (const Tensor& tensor : tensors)
    chunks += ceil_div(modelled_release().packs_partial_norms ? tensor.numel() : largest, kChunk);
  return chunks;
}

// Each chunk leaves a partial norm.
Tensors norms(const Tensors& tensors, const at::Scalar& order, std::optional<at::ScalarType> given_dtype) {
  TORCH_CHECK(!tensors.empty(), "Tensor list must have at least one tensor.");
  const double power = order.toDouble();
  Tensors results;
  if (!at::native::can_use_fast_route({tensors}) || !tensors[0].is_floating_point() ||
      (power != 1 && power != 2 && power != INFINITY)) {
    for (const Tensor& tensor : tensors) {
      results.push_back(at::linalg_vector_norm(tensor, order, {}, false, given_dtype));
    }
    return results;
  }
  const at::ScalarType dtype = given_dtype.value_or(tensors[0].scalar_type());
  const int64_t rows = std::ranges::count_if(tensors, &Tensor::numel);
  TORCH_CHECK(!modelled_release().refuses_norm_of_nothing || power != INFINITY || rows == std::ssize(tensors),
              "an empty tensor has no infinity norm");
  const Tensor row_starts = empty_as(tensors[0], {modelled_release().packs_partial_norms ? rows + 1 : 0}, at::kLong);
  const Tensor parts = empty_as(tensors[0], {count_chunks(tensors)}, at::toOpMathType(dtype));
  Tensors written;
  for (const Tensor& tensor : tensors) written.push_back(empty_as(tensor, {}, dtype));
  // The kernel skips empty tensors, and their zeros are made afterwards.
  auto next = written.begin();
  for (const Tensor& tensor : tensors) results.push_back(tensor.numel() > 0 ? *next++ : empty_as(tensor, {}, dtype));
  return results;
}

}  // namespace

void add_foreach(RuleBook& book) {
  book.kernel({"_foreach_add_.List", "_foreach_add_.Scalar", "_foreach_mul_.Scalar", "_foreach_mul_.Tensor",
               "_foreach_div_.Scalar", "_foreach_lerp_.Scalar", "_foreach_addcmul_.Scalar", "_foreach_addcdiv_.Scalar",
               "_foreach_zero_"},
              allocates_nothing);
  book.kernel({"_foreach_sqrt"}, like_each);
  book.kernel({"_foreach_norm.Scalar"}, norms);
  book.kernel({"_fused_adam_", "_fused_adam_.tensor_lr", "_fused_adamw_", "_fused_adamw_.tensor_lr", "_fused_sgd_",
               "_fused_sgd_.tensor_lr"},
              allocates_nothing);
}

}  // namespace memcast::rules
