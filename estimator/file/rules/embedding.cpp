#include <algorithm>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/cub.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

constexpr int64_t kMostIndicesWithoutSorting = 3072;
constexpr int64_t kRowsPerPartialSum = 10;

/// Too few blocks would finish the sums, and each has many parts.
bool adds_atomically(int64_t segments, int64_t parts, int64_t width) {
  constexpr int64_t kMostThreads = 1024;
  const int64_t threads = round_up(std::max<int64_t>(width, 1), kWarp);
  const int64_t blocks = ceil_div(segments * threads, std::min(threads, kMostThreads));
  return modelled_release().adds_few_embedding_rows_atomically && blocks < int64_t{4} * card().multiprocessors &&
         parts > 4 * segments;
}

// Equal indices form a segment, which is summed in parts. The buffers are sized for the most segments that there
// can be, so no size depends on a value.
Tensor sum_by_segment(const Tensor& gradient, const Tensor& sorted, int64_t rows) {
  const int64_t count = sorted.numel();
  Tensor result = empty_as(gradient, {rows, gradient.size(-1)});
  const Tensor segment_offsets = empty_as(sorted, {count});
  const Tensor segment_count = empty_as(sorted, {}, at::kLong);
  {
    const Tensor unique_keys = empty_as(sorted, {count});
    cub::unique_by_key(count, sorted.element_size());
  }
  const int64_t most_segments = std::min(count, rows);
  const Tensor parts_per_segment = empty_as(sorted, {most_segments});
  const Tensor first_part_of_segment = empty_as(sorted, {most_segments});
  cub::scan(most_segments, sorted.element_size());
  const Tensor part_count = empty_as(sorted, {}, at::kLong);
  const int64_t most_parts = (count / kRowsPerPartialSum) + most_segments;
  const Tensor part_offsets = empty_as(sorted, {most_parts});
  if (adds_atomically(most_segments, most_parts, gradient.size(-1))) {
    const Tensor segment_of_part = empty_as(sorted, {most_parts});
    const Tensor wide_result = result.to(accumulator_of(gradient));
    return result;
  }
  const Tensor part_sums = empty_as(gradient, {most_parts, gradient.size(-1)}, accumulator_of(gradient));
  return result;
}

Tensor sum_sorted(const Tensor& gradient, const Tensor& indices, int64_t rows, bool scale_by_frequency) {
  const Tensor sorted = at::empty_like(indices);
  const Tensor origins = at::empty_like(indices);
  {
    const Tensor positions = at::empty_like(indices);
    const int64_t bits = modelled_release().sorts_embedding_by_used_bits
                             ? std::bit_width(static_cast<std::uint64_t>(rows))
                             : indices.element_size() * 8;
    cub::radix_sort(indices.numel(), indices.element_size(), indices.element_size(), bits);
  }
  const Tensor frequencies = scale_by_frequency ? at::empty_like(indices) : Tensor();
  if (scale_by_frequency) {  // One scan counts each run of equal indices, and one spreads the count over the run.
    cub::sum_by_key(indices.numel(), indices.element_size());
    cub::sum_by_key(indices.numel(), indices.element_size());
  }
  return sum_by_segment(gradient, sorted, rows);
}

Tensor embedding_backward(const Tensor& any_gradient, const Tensor& any_indices, int64_t rows, int64_t /*padding*/,
                          bool scale_by_frequency) {
  const Tensor indices = any_indices.contiguous();
  const Tensor gradient = any_gradient.contiguous();
  if (indices.numel() <= kMostIndicesWithoutSorting && !scale_by_frequency) {
    return empty_as(gradient, {rows, gradient.size(-1)});
  }
  return sum_sorted(gradient, indices, rows, scale_by_frequency);
}

void renormalize(Unused /*weight*/, const Tensor& indices) {
  const Tensor wrapped = modelled_release().wraps_renormalized_indices ? at::empty_like(indices) : indices;
  const Tensor sorted = std::get<0>(wrapped.sort()).contiguous();
  const Tensor unique = empty_as(indices, {indices.numel()});
  const Tensor unique_count = empty_as(indices, {}, at::kLong);
  cub::unique(indices.numel(), indices.element_size());
}

constexpr int64_t kMaxMode = 2;

std::pair<Tensor, Tensor> in_one_dtype(const Tensor& indices, const Tensor& offsets) {
  const at::ScalarType dtype = c10::promoteTypes(indices.scalar_type(), offsets.scalar_type());
  return {indices.to(dtype), offsets.to(dtype)};
}

auto bag(const Tensor& weight, const Tensor& any_indices, const Tensor& any_offsets, Unused /*scale_by_frequency*/,
         int64_t mode, Unused /*sparse*/, const Tensor& sample_weights, bool includes_last_offset) {
  TORCH_CHECK(weight.dim() == 2, "weight has to be a 2D Tensor, but got ", weight.sizes());
  require_dtype_of(weight, sample_weights);
  const auto [indices, offsets] = in_one_dtype(any_indices, any_offsets);
  const int64_t bags = offsets.size(0) - (includes_last_offset ? 1 : 0);
  const Tensor bag_sizes = empty_contiguous_like(offsets);
  const Tensor bag_of_index = empty_as(indices, {indices.size(0)});
  const Tensor output = empty_as(weight, {bags, weight.size(1)});
  const Tensor largest = mode == kMaxMode ? empty_as(indices, output.sizes()) : empty_as(indices, {0});
  return std::tuple(output, bag_of_index, bag_sizes, largest);
}

Tensor bag_backward(const Tensor& any_gradient, const Tensor& indices, Unused /*bag_of_index*/, Unused /*bag_sizes*/,
                    Unused /*largest*/, int64_t rows, bool scale_by_frequency, int64_t mode) {
  const Tensor gradient = any_gradient.contiguous();
  if (mode == kMaxMode || indices.numel() == 0) return empty_as(gradient, {rows, gradient.size(1)});
  return sum_sorted(gradient, indices, rows, scale_by_frequency);
}

Tensor sample_weights_backward(const Tensor& gradient, Unused /*weight*/, const Tensor& indices,
                               const Tensor& offsets) {
  const auto converted = in_one_dtype(indices, offsets);
  return empty_as(gradient, {indices.size(0)});
}

}  // namespace

void add_embedding(RuleBook& book) {
  book.kernel({"embedding_dense_backward"}, embedding_backward);
  book.kernel({"embedding_renorm_"}, renormalize);
  book.kernel({"_embedding_bag", "_embedding_bag_forward_only"}, bag);
  book.kernel({"_embedding_bag_dense_backward"}, bag_backward);
  book.kernel({"_embedding_bag_per_sample_weights_backward"}, sample_weights_backward);
}

}  // namespace memcast::rules
