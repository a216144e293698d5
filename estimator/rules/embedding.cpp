#include <algorithm>

#include "estimator/rules/cub.h"
#include "estimator/rules/kit.h"

namespace memcast::rules {
namespace {

constexpr int64_t kMostIndicesWithoutSorting = 3072;
constexpr int64_t kRowsPerPartialSum = 10;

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
  const Tensor part_sums = empty_as(gradient, {most_parts, gradient.size(-1)}, accumulator_of(gradient));
  return result;
}

Tensor embedding_backward(const Tensor& any_gradient, const Tensor& any_indices, int64_t rows, int64_t /*padding*/,
                          bool scale_by_frequency) {
  const Tensor indices = any_indices.contiguous();
  const Tensor gradient = any_gradient.contiguous();
  if (indices.numel() <= kMostIndicesWithoutSorting && !scale_by_frequency) {
    return empty_as(gradient, {rows, gradient.size(-1)});
  }
  const Tensor sorted = at::empty_like(indices);
  const Tensor origins = at::empty_like(indices);
  {
    const Tensor positions = at::empty_like(indices);
    cub::radix_sort_pairs(indices.numel(), indices.element_size(), indices.element_size() * 8);
  }
  // The two scans that count take kilobytes, and are over before the larger buffers below exist.
  const Tensor frequencies = scale_by_frequency ? at::empty_like(indices) : Tensor();
  return sum_by_segment(gradient, sorted, rows);
}

}  // namespace

void add_embedding(RuleBook& book) { book.kernel({"embedding_dense_backward"}, embedding_backward); }

}  // namespace memcast::rules
