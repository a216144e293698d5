// FlashAttention 2. Its operators take batch x heads x length x width; the kernel sees heads and length swapped.
#include <ATen/ops/sum.h>

#include <algorithm>
#include <cmath>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

constexpr int64_t kQueriesPerBlock = 64;
constexpr int64_t kMostSplits = 128;

/// The head width that the kernels are compiled for.
int64_t padded(int64_t width) {
  if (width > 192) return 256;
  return round_up(width, width > 128 && modelled_release().pads_wide_flash_heads_more ? 64 : 32);
}

int64_t keys_per_block(int64_t width) {
  if (width <= 64) return 256;
  return width <= 128 ? 128 : 64;
}

/// With too few blocks to fill the card, the keys are split too: into the fewest parts that use the card nearly as
/// well as any number would.
int64_t key_splits(int64_t blocks, int64_t key_blocks) {
  const int64_t slots = int64_t{2} * card().multiprocessors;
  if (static_cast<float>(blocks) >= 0.8F * static_cast<float>(slots)) return 1;
  std::vector<float> efficiencies;
  for (int64_t splits = 1; splits <= std::min({kMostSplits, slots, key_blocks}); ++splits) {
    const bool shortens_parts = splits == 1 || ceil_div(key_blocks, splits) != ceil_div(key_blocks, splits - 1);
    const float waves = static_cast<float>(blocks * splits) / static_cast<float>(slots);
    efficiencies.push_back(shortens_parts ? waves / std::ceil(waves) : 0);
  }
  const double good_enough = 0.85 * std::ranges::max(efficiencies);
  return 1 +
         (std::ranges::find_if(efficiencies, [&](float value) { return value >= good_enough; }) - efficiencies.begin());
}

auto flash(const Tensor& query, const Tensor& key, const Tensor& value, double dropout) {
  TORCH_CHECK(key.sizes() == value.sizes(), "keys ", key.sizes(), " and values ", value.sizes(), " must match");
  const int64_t batch = query.size(0);
  const int64_t heads = query.size(1);
  const int64_t length = query.size(2);
  const Tensor output = at::empty_like(query.transpose(1, 2)).transpose(1, 2);
  const Tensor log_sums = empty_as(query, {batch, heads, length}, at::kFloat);

  // A single query's heads that share a key head are run as that head's queries.
  const int64_t query_blocks = length == 1 ? key.size(1) * ceil_div(heads / key.size(1), kQueriesPerBlock)
                                           : heads * ceil_div(length, kQueriesPerBlock);
  const int64_t splits = dropout > 0 || batch == 0
                             ? 1
                             : key_splits(batch * query_blocks, ceil_div(key.size(2), keys_per_block(query.size(3))));
  std::tuple<Tensor, Tensor> parts;
  if (splits > 1) {
    const Tensor part_log_sums = empty_as(log_sums, {splits, batch, heads, length});
    parts = {part_log_sums, empty_as(log_sums, {splits, batch, heads, length, padded(query.size(3))})};
  }

  Tensor random_state = empty_as(query, {2}, at::kUInt64);
  const Tensor unused = empty_as(query, {}, at::kUInt64);
  if (dropout > 0) random_state = at::empty_like(random_state);
  return std::tuple(output, log_sums, Tensor(), Tensor(), length, key.size(2), random_state, unused,
                    empty_as(query, {0}));
}

std::tuple<Tensor, Tensor, Tensor> flash_backward(const Tensor& gradient, const Tensor& query, const Tensor& key,
                                                  const Tensor& value, const Tensor& output) {
  const Tensor contiguous_gradient = gradient.transpose(1, 2).contiguous();
  const Tensor contiguous_output = output.transpose(1, 2).contiguous();
  const Tensor query_gradient = at::empty_like(query.transpose(1, 2));
  const Tensor key_gradient = at::empty_like(key.transpose(1, 2));
  const Tensor value_gradient = at::empty_like(value.transpose(1, 2));

  const int64_t batch = query.size(0);
  const int64_t heads = query.size(1);
  const int64_t padded_length = round_up(query.size(2), 128);
  const Tensor row_sums = empty_as(query, {batch, heads, padded_length}, at::kFloat);
  const Tensor query_accumulator = empty_as(row_sums, {batch, padded_length, heads, padded(query.size(3))});
  if (key.size(1) != heads) {  // Shared key heads get a gradient from each query head, and then the sum.
    const Tensor key_parts = empty_as(key, {batch, key.size(2), key.size(1), heads / key.size(1), key.size(3)});
    const Tensor value_parts = at::empty_like(key_parts);
    for (Tensor sum : {key_gradient, value_gradient}) at::sum_out(sum, key_parts, {3});
  }
  return {query_gradient.transpose(1, 2), key_gradient.transpose(1, 2), value_gradient.transpose(1, 2)};
}

}  // namespace

void add_flash_attention(RuleBook& book) {
  book.kernel({"_scaled_dot_product_flash_attention"}, flash);
  book.kernel({"_scaled_dot_product_flash_attention_backward"}, flash_backward);
}

}  // namespace memcast::rules
