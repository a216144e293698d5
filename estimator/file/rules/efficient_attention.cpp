// The memory-efficient attention kernel. Its operators take batch x heads x length x width; the kernel sees heads
// and length swapped.
#include <algorithm>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

Tensor with_heads_inside(const Tensor& tensor, int64_t width) {
  return empty_as(tensor, {tensor.size(0), tensor.size(2), tensor.size(1), width}).transpose(1, 2);
}

std::tuple<Tensor, Tensor, Tensor, Tensor> efficient(const Tensor& query, const Tensor& key, const Tensor& value,
                                                     Unused /*bias*/, bool keeps_log_sums, double dropout) {
  TORCH_CHECK(key.size(2) == value.size(2), "keys ", key.sizes(), " and values ", value.sizes(), " must be as long");
  for (const Tensor& operand : {query, key, value}) {
    TORCH_CHECK(!is_half(operand) || operand.storage_offset() % 8 == 0,
                "the efficient attention kernel needs half-precision tensors that start at a multiple of 16 bytes");
  }
  const bool is_seed_on_gpu = modelled_release().has_attention_seed_on_gpu && dropout == 0;
  const auto seed_options = at::device(is_seed_on_gpu ? at::kCUDA : at::kCPU).dtype(at::kLong);
  const Tensor seed = at::empty({}, seed_options);
  const Tensor offset = at::empty({}, seed_options);
  const Tensor output = with_heads_inside(query, value.size(3));
  const Tensor log_sums =
      empty_as(query, {query.size(0), query.size(1), keeps_log_sums ? round_up(query.size(2), 32) : 0}, at::kFloat);
  const bool fits_in_registers = std::max(query.size(3), value.size(3)) <= 128;
  if (is_half(query) && !fits_in_registers) empty_as(output, output.sizes(), at::kFloat);
  return {output, log_sums, seed, offset};
}

/// A batch that is longer than a launch's grid runs in parts, which are copied together.
std::tuple<Tensor, Tensor, Tensor, Tensor> efficient_in_parts(const Tensor& query, const Tensor& key,
                                                              const Tensor& value, Unused bias, bool keeps_log_sums,
                                                              double dropout) {
  constexpr int64_t kLongestGrid = 65'535;
  if (query.size(0) <= kLongestGrid || modelled_release().limits_flash_attention_to_grid) {
    return efficient(query, key, value, bias, keeps_log_sums, dropout);
  }
  TORCH_CHECK(dropout == 0, "efficient attention has no dropout for a batch of more than 65,535");
  if (keeps_log_sums) doubt("training attention on a batch of more than 65,535 has not been compared with CUDA");
  const auto run_from = [&](int64_t start) {
    return efficient(query.slice(0, start, start + kLongestGrid), key, value, bias, keeps_log_sums, dropout);
  };
  const auto [first_output, log_sums, seed, offset] = run_from(0);
  const Tensor output = with_heads_inside(query, value.size(3));
  for (int64_t start = kLongestGrid; start < query.size(0); start += kLongestGrid) run_from(start);
  return {output, log_sums, seed, offset};
}

struct BackwardKernel {
  int64_t queries = 64;  ///< For each block.
  int64_t keys = 64;
  bool keeps_gradients_in_registers = false;
};

/// The first of the compiled kernels that takes this width and fits in the card's shared memory.
BackwardKernel backward_kernel(const Tensor& query, int64_t width, bool has_dropout) {
  if (width <= 64) return {64, 64, is_half(query)};
  const bool is_roomy = card().shared_memory_per_block > 100 * kKiB;
  if (!is_half(query)) return {is_roomy ? 128 : 64, 64, false};
  if (width > 128) return {128, 64, false};
  if (is_roomy) return {128, 128, true};
  if (card().capability < 80) return {128, 64, true};
  const bool has_kernel_for_96 = card().capability == 86 || card().capability == 89;
  if (width <= 96 && !has_dropout && has_kernel_for_96) return {128, 64, true};
  return {64, 64, false};
}

/// Float accumulators: for the queries' gradient in tiles, each with a 16-byte lock, and for the keys' and values'
/// where they are half precision and do not fit in registers.
Bytes workspace_bytes(const BackwardKernel& kernel, const Tensor& query, const Tensor& value) {
  constexpr int64_t kMostBlocksWithAccumulators = 200;
  const int64_t heads = query.size(0) * query.size(1);
  if (heads == 0) return 0;
  const int64_t tiles = ceil_div(query.size(2), kernel.queries) * ceil_div(query.size(3), kernel.keys);
  int64_t floats = tiles * (4 + (kernel.queries * kernel.keys));
  if (is_half(query) && !kernel.keeps_gradients_in_registers) {
    const int64_t splits =
        std::max<int64_t>(std::min(ceil_div(value.size(2), kernel.keys), kMostBlocksWithAccumulators / heads), 1);
    floats +=
        splits * kernel.keys * (round_up(query.size(3), kernel.queries) + round_up(value.size(3), kernel.queries));
  }
  return heads * floats * 4;
}

Tensor padded_like(const Tensor& bias) {
  std::vector<int64_t> sizes = bias.sizes().vec();
  sizes.back() = round_up(sizes.back(), 16);
  return empty_as(bias, sizes).slice(-1, 0, bias.size(-1));
}

std::tuple<Tensor, Tensor, Tensor, Tensor> efficient_backward(const Tensor& any_gradient, const Tensor& query,
                                                              const Tensor& key, const Tensor& value,
                                                              const Tensor& bias, const Tensor& output,
                                                              Unused /*log_sums*/, Unused /*seed*/, Unused /*offset*/,
                                                              double dropout, std::array<bool, 4> wanted) {
  if (!any_gradient.defined()) return {};
  const Tensor gradient = any_gradient.transpose(1, 2).contiguous();
  std::tuple gradients{with_heads_inside(query, query.size(3)), with_heads_inside(key, key.size(3)),
                       with_heads_inside(value, value.size(3)), wanted[3] ? padded_like(bias) : Tensor()};

  // Shared key heads get a gradient from each query head, and then the sum.
  const int64_t group = key.size(1) < query.size(1) ? query.size(1) / key.size(1) : 0;
  const Tensor key_parts = empty_as(key, {key.size(0), key.size(2), key.size(1), group, key.size(3)});
  const Tensor value_parts = empty_as(value, {key.size(0), key.size(2), key.size(1), group, value.size(3)});

  const BackwardKernel kernel = backward_kernel(query, std::max(query.size(3), value.size(3)), dropout > 0);
  const bool kernel_sums_rows = is_half(query) && (kernel.keeps_gradients_in_registers || card().capability != 70);
  Tensor workspace;  // Made after the row sums, and released after them too.
  const Tensor row_sums =
      kernel_sums_rows
          ? empty_as(query, {query.size(0), query.size(1), query.size(2)}, at::kFloat)
          : gradient.to(at::kFloat).mul(output.transpose(1, 2).to(at::kFloat)).sum(-1).transpose(-2, -1).contiguous();
  workspace = raw_bytes(workspace_bytes(kernel, query, value));
  return gradients;
}

}  // namespace

void add_efficient_attention(RuleBook& book) {
  book.kernel({"_scaled_dot_product_efficient_attention"}, efficient_in_parts);
  book.kernel({"_scaled_dot_product_efficient_attention_backward"}, efficient_backward);
}

}  // namespace memcast::rules
