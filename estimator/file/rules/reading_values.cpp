// Kernels that give values to the host, or whose sizes depend on values. docs/reference/values.md says what is taken
// for those.
#include "estimator/file/rules/reading_values.h"

#include <ATen/ExpandUtils.h>
#include <ATen/WrapDimUtils.h>
#include <ATen/ops/_unique2.h>
#include <ATen/ops/eq.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/unique_consecutive.h>
#include <ATen/ops/unique_dim.h>
#include <ATen/ops/unique_dim_consecutive.h>

#include "estimator/file/rules/cub.h"
#include "estimator/file/rules/kit.h"
#include "estimator/file/values/known_values.h"
#include "estimator/file/values/unknown_values.h"

namespace memcast::rules {
namespace {

using Kind = KnownValues::Kind;
using Triple = std::tuple<Tensor, Tensor, Tensor>;

UnknownValues& unknown() { return UnknownValues::current(); }
Tensor known(const Tensor& tensor, Kind kind = Kind::kExact) { return unknown().known().find(tensor, kind); }

/// The values of a tensor that counts flags, as if all were set.
Tensor largest_counts(const Tensor& tensor) {
  const Tensor ceiling = known(tensor, Kind::kCeiling);
  return ceiling.defined() ? ceiling.clamp_max(unknown().count(tensor, ceiling.max().item<int64_t>())) : ceiling;
}

[[noreturn]] void refuse_unbounded() {
  PhantomDevice::current().refuse(CannotTell(
      "the model reads a value from a GPU tensor that may decide a size, and memcast knows no bound for it",
      "State the values of the inputs that it follows from, as in 8:int64:fill=128, or export the model with that "
      "size fixed."));
}

at::Scalar read_number(const Tensor& tensor) {
  TORCH_CHECK(tensor.numel() > 0, "a tensor without elements has no value");
  const Tensor first = tensor.as_strided({}, {});
  Tensor value = known(first);
  if (!value.defined() && unknown().may_make_up_number()) {
    if (tensor.scalar_type() != at::kBool) unknown().note_stand_in();
    value = at::ones({}, tensor.scalar_type());  // It can be divided by.
  }
  if (!value.defined()) value = largest_counts(first);
  if (!value.defined() && tensor.scalar_type() == at::kBool) return unknown().flag();
  if (!value.defined() && tensor.is_floating_point() && unknown().may_make_up_float()) return 1.0;
  if (!value.defined()) refuse_unbounded();
  return value.item();
}

bool equal(const Tensor& first, const Tensor& second) {
  if (first.sizes() != second.sizes()) return false;
  if (first.numel() == 0 || (first.is_set_to(second) && !first.is_floating_point())) return true;
  const Tensor matches = at::eq(first, second);
  const Tensor is_equal = matches.all();
  const Tensor first_values = known(first);
  const Tensor second_values = first_values.defined() ? known(second) : Tensor();
  return second_values.defined() ? first_values.equal(second_values) : read_number(is_equal).toBool();
}

// CUB's tiles on the A100, read from the null GPU. On other cards they move the scratch by a few kilobytes.
constexpr int64_t kSumTile = 4096;
constexpr int64_t kSelectTile = 2304;
constexpr int64_t kUniqueTile = 1920;
constexpr int64_t kRunLengthTile = 768;

void take_aligned(Bytes bytes) { raw_bytes(round_up(bytes, 256) + 255); }

void sum_flags(int64_t count) {
  constexpr int64_t kBlocksPerMultiprocessor = 10;
  if (count <= kSumTile) {
    raw_bytes(1);
  } else {
    take_aligned(card().multiprocessors * kBlocksPerMultiprocessor * 4);
  }
}

// Each tile publishes its state, and looks back over a warp's width of others.
void compact(int64_t count, int64_t tile, Bytes state_bytes = 8) {
  take_aligned((ceil_div(count, tile) + kWarp) * state_bytes);
}

int64_t count_picked(const Tensor& input) {
  const Tensor values = known(input);
  return values.defined() ? values.count_nonzero().item<int64_t>() : unknown().count(input, input.numel());
}

// The result is stored with a row for each dimension.
Tensor nonzero(const Tensor& input) {
  const Tensor contiguous = input.contiguous();
  const Tensor counter = raw_bytes(4);
  sum_flags(input.numel());
  const Tensor indices = empty_as(input, {input.dim(), count_picked(input)}, at::kLong);
  if (input.dim() > 0) compact(input.numel(), kSelectTile);
  return indices.t();
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_select: expected BoolTensor for mask");
  const at::DimVector sizes = at::infer_size_dimvector(input.sizes(), mask.sizes());
  const Tensor indices = rules::nonzero(mask.expand(sizes.empty() ? at::DimVector{1} : sizes));
  return empty_as(input, {indices.size(0)});
}

int64_t count_distinct(const Tensor& input, bool is_consecutive) {
  const auto distinct = [](const Tensor& values) { return std::get<0>(at::_unique2(values)).numel(); };
  if (const Tensor values = known(input); values.defined()) {
    return is_consecutive ? std::get<0>(at::unique_consecutive(values)).numel() : distinct(values);
  }
  int64_t most = input.numel();
  if (!is_consecutive) {
    const Tensor pool = known(input, Kind::kAmong);
    if (pool.defined()) most = std::min(most, distinct(pool));
    if (input.scalar_type() == at::kBool) most = std::min<int64_t>(most, 2);
  }
  return unknown().count(input, most);
}

Tensor longs(const Tensor& like, IntArrayRef sizes) { return empty_as(like, sizes, at::kLong); }

// The results are made as large as the input, and keep those storages when they are cut to size.
Triple merge_runs(const Tensor& sorted, int64_t distinct, bool with_inverse, bool with_counts, bool was_sorted) {
  const int64_t count = sorted.numel();
  const Tensor inverse = with_inverse ? longs(sorted, sorted.sizes()) : longs(sorted, {0});
  if (with_inverse) {
    const Tensor run_numbers = empty_as(sorted, {count}, was_sorted ? at::kLong : at::kInt);
    cub::scan(count, 4);
  }
  const Tensor values = empty_as(sorted, {count});
  const Tensor length = longs(sorted, {1});
  const Tensor counts = longs(sorted, {with_counts ? count : 0});
  compact(count, with_counts ? kRunLengthTile : kUniqueTile, with_counts ? 16 : 8);
  return {values.resize_({distinct}), inverse, counts.resize_({with_counts ? distinct : 0})};
}

Triple unique_flags(const Tensor& flags, int64_t distinct, bool with_inverse) {
  const Tensor counter = raw_bytes(4);
  sum_flags(flags.numel());
  const Tensor values = empty_as(flags, {2});
  const Tensor counts = longs(flags, {2});
  return {values.resize_({distinct}), with_inverse ? longs(flags, flags.sizes()) : longs(flags, {0}),
          counts.resize_({distinct})};
}

Triple unique_with_counts(const Tensor& input, Unused /*sorted*/, bool with_inverse, bool with_counts) {
  const int64_t count = input.numel();
  if (count == 0) return {empty_as(input, {0}), longs(input, input.sizes()), longs(input, {0})};
  const int64_t distinct = count_distinct(input, false);
  const Tensor contiguous = input.contiguous();
  if (input.scalar_type() == at::kBool) return unique_flags(input, distinct, with_inverse);
  const Tensor sorted = empty_contiguous_like(input);
  Tensor origins;
  {
    const Tensor positions = longs(input, {with_inverse ? count : 0});
    origins = longs(input, {with_inverse ? count : 0});
    cub::radix_sort(count, input.element_size(), with_inverse ? 8 : 0, 8 * input.element_size());
  }
  return merge_runs(sorted, distinct, with_inverse, with_counts, true);
}

std::tuple<Tensor, Tensor> unique(const Tensor& input, Unused sorted, bool with_inverse) {
  const auto [values, inverse, counts] = unique_with_counts(input, sorted, with_inverse, false);
  return {values, inverse};
}

Triple unique_slices(const Tensor& input, int64_t dim, bool with_inverse, bool with_counts, bool is_consecutive) {
  doubt("the scratch of unique along a dimension is a formula");
  const int64_t slices = input.size(dim);
  const Tensor values = known(input);
  const auto distinct = [&] {
    return std::get<0>(is_consecutive ? at::unique_dim_consecutive(values, dim) : at::unique_dim(values, dim));
  };
  at::DimVector sizes(input.sizes());
  sizes[static_cast<std::size_t>(at::maybe_wrap_dim(dim, input.dim()))] =
      values.defined() ? distinct().size(dim) : unknown().count(input, slices);
  const Tensor contiguous = input.movedim(dim, 0).contiguous();
  const Tensor order_and_scratch = longs(input, {2, slices});
  const Tensor inverse = longs(input, {with_inverse ? slices : 0});
  const Tensor counts = longs(input, {with_counts ? slices : 0});
  const Tensor result = empty_as(input, sizes);
  return {result, inverse, counts.resize_({with_counts ? result.size(dim) : 0})};
}

Triple unique_along(const Tensor& input, int64_t dim, Unused /*sorted*/, bool with_inverse, bool with_counts) {
  return unique_slices(input, dim, with_inverse, with_counts, false);
}

Triple unique_consecutive_along(const Tensor& input, int64_t dim, bool with_inverse, bool with_counts) {
  return unique_slices(input, dim, with_inverse, with_counts, true);
}

Triple unique_consecutive(const Tensor& input, bool with_inverse, bool with_counts, std::optional<int64_t> dim) {
  if (dim) return unique_consecutive_along(input, *dim, with_inverse, with_counts);
  return merge_runs(input.contiguous(), count_distinct(input, true), with_inverse, with_counts, false);
}

Tensor bincount(const Tensor& input, const Tensor& weights, int64_t least_bins) {
  TORCH_CHECK(input.dim() == 1 && !input.is_floating_point() && least_bins >= 0,
              "bincount only supports 1-d non-negative integral inputs.");
  int64_t bins = least_bins;
  if (input.numel() > 0) {
    const Tensor values = known(input);
    if (!values.defined() && least_bins == 0) refuse_unbounded();
    if (!values.defined()) doubt("bincount is taken to need no more bins than its minlength");
    if (values.defined()) bins = std::max(bins, std::min(values.max().item<int64_t>(), kMostBytes) + 1);
    input.min();
    input.max();
  }
  if (!weights.defined()) return longs(input, {bins});
  const Tensor converted = weights.scalar_type() == at::kFloat ? weights : weights.to(at::kDouble);
  return empty_as(converted, {bins});
}

Tensor repeat_interleave(const Tensor& repeats, std::optional<int64_t> total) {
  TORCH_CHECK(repeats.dim() == 1, "repeat_interleave only accept 1D vector as repeat");
  TORCH_CHECK(repeats.scalar_type() == at::kLong || repeats.scalar_type() == at::kInt,
              "repeats has to be Long or Int tensor");
  if (repeats.numel() == 0) return empty_contiguous_like(repeats);
  const Tensor contiguous = repeats.contiguous();
  const Tensor ends = repeats.cumsum(0);
  if (total) return empty_as(repeats, {*total});
  Tensor counts = known(repeats);
  if (!counts.defined()) counts = largest_counts(repeats);
  if (!counts.defined()) refuse_unbounded();
  repeats.ge(0).all();
  return empty_as(repeats, {counts.sum().item<int64_t>()});
}

}  // namespace

void download_values(const Tensor& to, const Tensor& from) {
  Tensor values = known(from);
  if (!values.defined()) values = largest_counts(from);
  if (values.defined()) {
    to.copy_(values);
    return;
  }
  doubt("values that are copied from the GPU are taken to be zeros");
  unknown().note_stand_in();
  to.zero_();
}

void add_reading_values(RuleBook& book) {
  book.kernel({"_local_scalar_dense"}, read_number);
  book.kernel({"equal"}, equal);
  book.kernel({"nonzero"}, nonzero);
  book.kernel({"masked_select"}, masked_select);
  book.kernel({"_unique"}, unique);
  book.kernel({"_unique2"}, unique_with_counts);
  book.kernel({"unique_consecutive"}, unique_consecutive);
  book.kernel({"unique_dim"}, unique_along);
  book.kernel({"unique_dim_consecutive"}, unique_consecutive_along);
  book.kernel({"bincount"}, bincount);
  book.kernel({"repeat_interleave.Tensor"}, repeat_interleave);
  book.mark_self_reporting({"_local_scalar_dense", "equal", "nonzero", "masked_select", "_unique", "_unique2",
                            "unique_consecutive", "unique_dim", "unique_dim_consecutive", "bincount",
                            "repeat_interleave.Tensor"});
}

}  // namespace memcast::rules
