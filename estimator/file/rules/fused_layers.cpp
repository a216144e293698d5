// MultiheadAttention's fused inference path. TransformerEncoderLayer's is host code that calls it.
#include <ATen/SDPBackend.h>
#include <ATen/native/transformers/attention.h>
#include <ATen/ops/_fused_sdp_choice.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/scaled_dot_product_attention.h>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

Tensor by_head(const Tensor& tensor, int64_t heads) { return tensor.unflatten(-1, {heads, -1}).transpose(1, 2); }

bool has_fused_kernel(const Tensor& input, int64_t heads) {
  const Tensor split = by_head(input, heads);
  return (split.size(-1) % 8 == 0 || modelled_release().fuses_attention_of_any_width) &&
         at::_fused_sdp_choice(split, split, split) != static_cast<int64_t>(at::SDPBackend::math);
}

std::tuple<Tensor, Tensor> multi_head(const Tensor& query, const Tensor& key, const Tensor& value, int64_t width,
                                      int64_t heads, const Tensor& weight, const Tensor& bias,
                                      const Tensor& output_weight, const Tensor& output_bias,
                                      const std::optional<Tensor>& mask, bool needs_weights, bool averages_weights,
                                      std::optional<int64_t> mask_kind) {
  TORCH_CHECK(
      query.dim() == 3 && query.size(2) == width && query.sizes() == key.sizes() && key.sizes() == value.sizes(),
      "expected a query, a key and a value of one shape, with ", width, " features, but got ", query.sizes());
  if (query.is_same(key) && key.is_same(value) && !needs_weights && !mask && has_fused_kernel(query, heads)) {
    const std::vector<Tensor> parts = at::linear(query, weight, bias).chunk(3, -1);
    const Tensor attended =
        at::scaled_dot_product_attention(by_head(parts[0], heads), by_head(parts[1], heads), by_head(parts[2], heads));
    return {at::linear(attended.transpose(1, 2).flatten(2), output_weight, output_bias), Tensor()};
  }

  // Written out. The heads' queries, keys and values share a storage, and the result replaces the queries.
  Tensor projected = at::native::qkv_projection(query, key, value, width, weight);
  if (projected.numel() == 0) return {at::empty_like(query), Tensor()};
  const Tensor parts = empty_as(projected, {3, query.size(0), heads, query.size(1), width / heads});
  projected.reset();
  Tensor queries = parts[0];
  Tensor scores = at::native::bmm_nt(queries, parts[1]);
  scores = at::native::masked_softmax(scores, mask, query, mask_kind);
  const Tensor attended = at::native::bmm_nn(queries, scores, parts[2]);
  if (!needs_weights) scores.reset();
  const Tensor output = at::native::transform0213_gemm_nt_bias(attended, output_weight, output_bias, query);
  if (needs_weights && averages_weights) scores = scores.sum(1);
  return {output, scores};
}

// TransformerEncoder asks this before it packs a padded batch into a nested tensor.
bool is_left_aligned() {
  doubt("a padded batch is taken to stay dense, where TransformerEncoder may pack it");
  return false;
}

}  // namespace

void add_fused_layers(RuleBook& book) {
  book.kernel({"_native_multi_head_attention"}, multi_head);
  book.kernel({"_nested_tensor_from_mask_left_aligned"}, is_left_aligned);
  book.mark_self_reporting({"_nested_tensor_from_mask_left_aligned"});
}

}  // namespace memcast::rules
