// Operators that depend on order.
#include <ATen/ScalarOps.h>
#include <ATen/native/BucketizationUtils.h>
#include <ATen/native/Sorting.h>
#include <ATen/native/SortingUtils.h>
#include <ATen/native/TensorCompare.h>
#include <ATen/ops/empty_permuted.h>
#include <ATen/ops/rsub.h>
#include <ATen/ops/sort.h>
#include <ATen/ops/where.h>

#include <limits>
#include <numeric>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/cub.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

// Sorting, and the operators that select by rank.

constexpr int64_t kLongestSortInPlace = 4096;
constexpr Bytes kIndexBytes = 8;

/// CUB sorts a few long rows one by one, many rows as segments, and those in between all together, twice.
void sort_rows(int64_t rows, int64_t length, Bytes key_bytes) {
  constexpr int64_t kLengthThatFillsCard = 1'000'000;
  constexpr int64_t kFewestSegments = 128;
  const int64_t count = rows * length;
  if (rows == 1 || length >= kLengthThatFillsCard) {
    const Tensor positions = raw_bytes(length * kIndexBytes);
    for (int64_t row = 0; row < rows; ++row) cub::radix_sort(length, key_bytes, kIndexBytes, key_bytes * 8);
    return;
  }
  const Tensor positions = raw_bytes(count * kIndexBytes);
  if (rows >= kFewestSegments) {
    cub::segmented_radix_sort(count, key_bytes, kIndexBytes);
    return;
  }
  const Tensor positions_by_value = raw_bytes(count * kIndexBytes);
  {
    const Tensor sorted_keys = raw_bytes(count * key_bytes);
    cub::radix_sort(count, key_bytes, kIndexBytes, key_bytes * 8);
  }
  cub::radix_sort(count, kIndexBytes, 0, std::bit_width(static_cast<std::uint64_t>(rows - 1)));
}

/// A dense tensor with `dim` innermost, and the other dimensions in the order that they have.
Tensor with_innermost(const Tensor& tensor, int64_t dim) {
  std::vector<int64_t> order(tensor.sizes().size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t each) { return each == dim ? -1 : tensor.stride(each); });
  return at::empty_permuted(tensor.sizes(), order, tensor.options());
}

void sort(const at::TensorBase& any_input, const at::TensorBase& values, const at::TensorBase& indices, int64_t dim,
          bool /*descending*/, bool /*stable*/) {
  const Tensor input(any_input);
  const int64_t length = input.size(dim);
  if (input.numel() == 0) return;
  if (length <= kLongestSortInPlace) {
    const Tensor positions = raw_bytes(length * kIndexBytes);
    return;
  }
  const Tensor rows =
      input.is_non_overlapping_and_dense() && input.stride(dim) == 1 ? input : with_innermost(input, dim);
  const Tensor row_values =
      values.strides() == rows.strides() && !values.is_alias_of(rows) ? Tensor() : at::empty_like(rows);
  const Tensor row_indices = indices.strides() == rows.strides() ? Tensor() : at::empty_like(rows, at::kLong);
  const int64_t rows_at_once = std::max<int64_t>(std::numeric_limits<int>::max() / length, 1);
  for (int64_t left = input.numel() / length; left > 0; left -= rows_at_once) {
    sort_rows(std::min(left, rows_at_once), length, input.element_size());
  }
}

/// One thread block selects from a row, unless the rows are too few or too long for that.
bool splits_rows(int64_t rows, int64_t length) {
  constexpr auto kShortestSplitFromRows = std::to_array<std::pair<int64_t, int64_t>>(
      {{4001, 400}, {800, 800}, {200, 3000}, {81, 5000}, {41, 8000}, {21, 10000}, {0, 20000}});
  return length >= std::ranges::find_if(kShortestSplitFromRows, [&](auto step) { return rows >= step.first; })->second;
}

// The blocks of a row find its k-th value together, by counting one digit after the other.
void select_in_blocks(int64_t rows, int64_t length, Bytes element_bytes) {
  constexpr int64_t kThreads = 256;
  constexpr int64_t kBlocksPerMultiprocessor = 6;  // What its registers allow.
  constexpr int64_t kDigits = 256;
  const int64_t per_thread = ceil_div(rows * length, card().multiprocessors * kBlocksPerMultiprocessor * kThreads);
  const int64_t blocks = rows * ceil_div(length, kThreads * std::clamp<int64_t>(per_thread, 4, 64));
  const Tensor kth_values = raw_bytes(rows * element_bytes);
  const Tensor ranks_left = raw_bytes(2 * rows * 4);
  const Tensor known_digits = raw_bytes(2 * rows * std::max<Bytes>(element_bytes, 4));
  const Tensor digit_counts = raw_bytes(blocks * kDigits * 2);
  const Tensor digit_sums = raw_bytes(rows * kDigits * 4);
  const Tensor counts_within = raw_bytes(blocks * 4);
  const Tensor counts_equal = raw_bytes(blocks * 4);
  cub::sum_by_key(blocks, 4);
  cub::sum_by_key(blocks, 4);
}

void top_k(const Tensor& input, int64_t count, int64_t dim, Unused /*largest*/, bool sorted, const Tensor& values,
           const Tensor& indices) {
  if (values.numel() == 0 || input.dim() == 0) return;
  {
    const Tensor contiguous = input.contiguous();
    const int64_t rows = input.numel() / input.size(dim);
    if (splits_rows(rows, input.size(dim))) select_in_blocks(rows, input.size(dim), input.element_size());
  }
  if (!sorted || count <= kLongestSortInPlace) return;
  Tensor order = at::empty_like(indices);
  Tensor sorted_values = at::empty_like(values);
  at::sort_outf(values, false, dim, false, sorted_values, order);
  indices.gather(dim, order);
}

void size_selection(const Tensor& input, int64_t dim, bool keep_dim, Tensor values, Tensor indices) {
  // NOLINTNEXTLINE(readability-suspicious-call-argument): LibTorch spells the same two `dim_` and `keepdim`.
  at::native::_reduction_with_indices_allocate_or_resize_output(values, indices, input, dim, keep_dim);
  if (keep_dim || input.dim() == 0) return;
  values.squeeze_(dim);
  indices.squeeze_(dim);
}

void median_along(const Tensor& input, int64_t dim, bool keep_dim, const Tensor& values, const Tensor& indices) {
  size_selection(input.contiguous(), dim, keep_dim, values, indices);
}

void kth_value(const Tensor& input, Unused /*rank*/, int64_t dim, bool keep_dim, const Tensor& values,
               const Tensor& indices) {
  median_along(input, dim, keep_dim, values, indices);
}

// Any NaN sorts last, and is then the result.
Tensor median(const Tensor& input) {
  if (input.numel() == 0) return empty_as(input, {});
  const Tensor sorted = std::get<0>(input.flatten().sort());
  return at::where(sorted[-1].isnan(), sorted[-1], sorted[0]);
}

Tensor median_of_numbers(const Tensor& input) {
  if (input.numel() == 0) return empty_as(input, {});
  const Tensor sorted = std::get<0>(input.flatten().sort());
  const Tensor middle = at::rsub(sorted.isnan().sum(), input.numel() - 1).div(2).to(at::kLong);
  return sorted.index(c10::List<std::optional<Tensor>>({middle}));
}

void mode(Tensor& values, Tensor& indices, const Tensor& input, int64_t dim, bool keep_dim) {
  constexpr int64_t kLongestInOneBlock = 2048;
  size_selection(input, dim, keep_dim, values, indices);
  if (input.size(dim) == 1) return;
  const Tensor rows = input.transpose(dim, -1).contiguous();
  if (input.size(dim) <= kLongestInOneBlock) return;
  doubt("the mode of long rows is found by Thrust, whose buffers depend on the values");
  const Tensor sorted_rows = at::empty_like(rows);
  sort_rows(1, input.size(dim), input.element_size());
}

// Finding where values belong: among boundaries, bins or other values.

Tensor search(const Tensor& boundaries, const Tensor& input, bool as_int32, Unused /*right*/, Unused /*side*/,
              const Tensor& sorter) {
  if (sorter.defined() && sorter.numel() > 0) sorter.aminmax();  // To check its range.
  Tensor result = empty_as(input, input.sizes(), as_int32 ? at::kInt : at::kLong);
  if (input.numel() == 0) return result;
  Tensor usable_input;
  Tensor usable_boundaries;
  Tensor usable_sorter;
  at::native::searchsorted_maybe_trim_input_tensors(usable_input, usable_boundaries, usable_sorter, input, boundaries,
                                                    sorter);
  return result;
}

Tensor search_number(const Tensor& boundaries, const at::Scalar& number, bool as_int32, Unused right, Unused side,
                     const Tensor& sorter) {
  return search(boundaries, at::native::searchsorted_scalar_tensor(number, boundaries.device()), as_int32, right, side,
                sorter);
}

Tensor bucketize(const Tensor& input, const Tensor& boundaries, bool as_int32) {
  TORCH_CHECK(boundaries.dim() == 1, "boundaries tensor must be 1 dimension, but got ", boundaries.sizes());
  return search(boundaries, input, as_int32, {}, {}, {});
}

// Without a range, the bins span the input's.
Tensor histogram(const Tensor& input, int64_t bins, const at::Scalar& least, const at::Scalar& most) {
  TORCH_CHECK(bins > 0, "bins must be > 0");
  Tensor counts = empty_as(input, {bins});
  if (least.toDouble() != most.toDouble() || input.numel() == 0) return counts;
  if (modelled_release().checks_weights_in_one_pass) {
    input.aminmax();
  } else {
    input.min();
    input.max();
  }
  return counts;
}

// With few candidates, each element is compared with each. With many, LibTorch sorts both.
void is_among_few(const Tensor& elements, const Tensor& candidates, bool /*invert*/, const Tensor& /*result*/) {
  elements.unsqueeze(-1).eq(candidates.reshape(-1)).any(-1);
}

}  // namespace

void add_sorting(RuleBook& book) {
  book.host_code({"sort.values_stable"});
  at::native::sort_stub.set_cuda_dispatch_ptr(sort);
  at::native::mode_stub.set_cuda_dispatch_ptr(mode);
  book.scratch({"topk.values"}, top_k);
  book.kernel({"kthvalue.values"}, kth_value);
  book.kernel({"median.dim_values", "nanmedian.dim_values"}, median_along);
  book.kernel({"median"}, median);
  book.kernel({"nanmedian"}, median_of_numbers);

  book.kernel({"searchsorted.Tensor"}, search);
  book.kernel({"searchsorted.Scalar"}, search_number);
  book.kernel({"bucketize.Tensor"}, bucketize);
  book.kernel({"histc"}, histogram);
  book.host_code({"isin.Tensor_Tensor_out", "isin.Tensor_Scalar_out", "isin.Scalar_Tensor_out"});
  at::native::isin_default_stub.set_cuda_dispatch_ptr(is_among_few);
}

}  // namespace memcast::rules
