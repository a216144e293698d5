// cuDNN's attention. The workspace here is the part that its open front end adds: the back end's own is unknown.
#include <ATen/ExpandUtils.h>
#include <ATen/ops/empty_strided.h>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

auto cudnn_attention(const Tensor& query, const Tensor& key, const Tensor& value, Unused /*bias*/,
                     bool keeps_log_sums) {
  TORCH_CHECK(key.size(2) == value.size(2), "keys ", key.sizes(), " and values ", value.sizes(), " must be as long");
  const Tensor seed = empty_as(query, {}, at::kLong);
  const Tensor offset = empty_as(query, {}, at::kLong);
  const std::array sizes{query.size(0), query.size(1), query.size(2), value.size(3)};
  const Tensor output = at::empty_strided(sizes, at::infer_dense_strides(sizes, query.strides()), query.options());
  const Tensor log_sums = keeps_log_sums ? empty_as(query, {sizes[0], sizes[1], sizes[2], 1}, at::kFloat) : Tensor();
  return std::tuple(output, log_sums, Tensor(), Tensor(), query.size(2), key.size(2), seed, offset, Tensor());
}

std::tuple<Tensor, Tensor, Tensor> cudnn_attention_backward(const Tensor& gradient, const Tensor& query,
                                                            const Tensor& key, const Tensor& value) {
  constexpr int64_t kTile = 64;
  std::tuple gradients{at::empty_like(query), at::empty_like(key), at::empty_like(value)};
  const Tensor usable_gradient = gradient.stride(-1) == 1 ? gradient : gradient.contiguous();
  const int64_t rows = query.size(0) * query.size(1) * query.size(2);
  const Bytes query_accumulator = rows * query.size(3) * 4;
  const Bytes row_sums = rows * 4;
  const bool needs_lengths = key.size(2) % kTile != 0 && !modelled_release().masks_cudnn_attention_tail;
  const Bytes lengths = needs_lengths ? 2 * query.size(0) * 4 : 0;
  raw_bytes(query_accumulator + row_sums + lengths);
  return gradients;
}

}  // namespace

void add_cudnn_attention(RuleBook& book) {
  book.kernel({"_scaled_dot_product_cudnn_attention"}, cudnn_attention);
  book.kernel({"_scaled_dot_product_cudnn_attention_backward"}, cudnn_attention_backward);
}

}  // namespace memcast::rules
