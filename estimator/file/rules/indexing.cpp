#include <ATen/ExpandUtils.h>
#include <ATen/WrapDimUtils.h>
#include <ATen/native/IndexKernel.h>
#include <ATen/native/IndexingUtils.h>
#include <ATen/native/TensorAdvancedIndexing.h>
#include <ATen/ops/index.h>

#include <algorithm>
#include <bit>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/cub.h"
#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

using Indices = c10::List<std::optional<Tensor>>;

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  TORCH_CHECK_INDEX(index.dim() <= 1, "index_select(): Index is supposed to be a vector");
  TORCH_CHECK(index.scalar_type() == at::kLong || index.scalar_type() == at::kInt,
              "index_select(): Expected dtype int32 or int64 for index");
  const auto along = static_cast<std::size_t>(at::maybe_wrap_dim(dim, input.dim()));
  std::vector<int64_t> sizes = input.sizes().vec();
  if (!sizes.empty()) sizes[along] = index.numel();
  return empty_as(input, sizes);
}

// Sizing the result converts the indices. LibTorch's functional form would size it twice.
Tensor index(const Tensor& input, const Indices& indices) {
  Tensor result = empty_as(input, {0});
  return at::index_out(result, input, indices);
}

struct LinearIndex {
  Tensor offsets;
  int64_t elements_before = 1;  ///< In the dimensions before the indexed ones.
  int64_t elements_after = 1;
};

void require_within(const Tensor& index, int64_t size) {
  if (modelled_release().checks_indices_in_one_pass) {
    const auto [least, most] = index.aminmax();
    most.lt(size);
    least.ge(-size);
  } else {
    index.max().lt(size);
    index.min().ge(-size);
  }
}

LinearIndex combine(const Tensor& source, const std::vector<Tensor>& indices, bool check_range) {
  LinearIndex linear;
  for (int64_t dim = 0; dim < source.dim(); ++dim) {
    const Tensor& index = indices[static_cast<std::size_t>(dim)];
    if (!index.defined()) {
      (linear.offsets.defined() ? linear.elements_after : linear.elements_before) *= source.size(dim);
      continue;
    }
    if (check_range && index.numel() > 0) require_within(index, source.size(dim));
    const Tensor offsets = index.remainder(source.size(dim)).mul(source.stride(dim));
    if (!linear.offsets.defined()) linear.offsets = offsets;
  }
  return linear;
}

// To accumulate, the kernel sorts the target offsets, so that one thread adds all that goes to one place.
void index_put_accumulating(Tensor& self, const Indices& given, const Tensor& values, bool /*accumulate*/,
                            bool unsafe) {
  const Tensor target = self.contiguous();
  Tensor source = target;
  LinearIndex linear;
  {
    std::vector<Tensor> indices = at::native::expandTensors(target, given);
    for (Tensor& index : indices) index = index.defined() ? index.to(at::kLong) : index;
    indices = at::expand_outplace(indices);
    indices.resize(static_cast<std::size_t>(target.dim()));
    if (!at::native::hasContiguousSubspace(indices)) {
      std::tie(source, indices) = at::native::transposeToFront(target, indices);
    }
    linear = combine(source, indices, !unsafe);
  }
  const int64_t count = linear.offsets.numel();
  const int64_t written = count * linear.elements_before * linear.elements_after;
  const Tensor dense_values = values.numel() < written ? empty_as(values, {written}) : values.contiguous();
  if (count == 0 || linear.elements_after == 0) return;

  const Tensor contiguous_source = source.contiguous();
  linear.offsets = linear.offsets.reshape(-1);
  const Tensor sorted = at::empty_like(linear.offsets);
  const Tensor origins = at::empty_like(linear.offsets);
  const Tensor positions = at::empty_like(linear.offsets);
  const auto largest_key = static_cast<std::uint64_t>(std::max<int64_t>(target.numel() - 1, 0) / linear.elements_after);
  cub::radix_sort(count, sorted.element_size(), positions.element_size(),
                  std::max<int64_t>(std::bit_width(largest_key), 1));
}

// Writing to chosen places. The plain scatters and `index_add` use atomics, and need no rule.

void index_reduce(Unused /*input*/, int64_t dim, const Tensor& index, const Tensor& source,
                  const std::string& reduction, bool includes_input, const Tensor& result) {
  if (!includes_input) index.to(at::kLong);
  if (reduction != "mean") return;
  const Tensor counts = at::empty_like(result);
  counts.index_add_(dim, index, at::empty_like(source));
  counts.eq(0);
}

// A running count of the mask tells each place which element of the source it gets.
void masked_scatter(const Tensor& self, const Tensor& mask, const Tensor& source) {
  require_dtype_of(self, source);
  TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_scatter only supports boolean masks");
  if (self.numel() == 0) return;
  const Tensor positions = empty_as(self, self.sizes(), at::kLong);
  const Tensor contiguous_mask = mask.expand(self.sizes()).contiguous();
  cub::scan(self.numel(), positions.element_size());
  needs_first_contiguous(source);
}

}  // namespace

void add_indexing(RuleBook& book) {
  book.kernel({"index_select"}, index_select);
  book.kernel({"index.Tensor"}, index);
  book.host_code({"index.Tensor_out"});
  stubs_allocate_nothing(at::native::index_stub, at::native::index_put_stub, at::native::index_fill_stub,
                         at::native::take_stub, at::native::put_stub);
  at::native::index_put_with_sort_stub.set_cuda_dispatch_ptr(index_put_accumulating);

  book.host_code({"scatter_reduce.two_out"});
  stubs_allocate_nothing(at::native::scatter_stub, at::native::scatter_fill_stub, at::native::scatter_reduce_two_stub);
  book.scratch({"index_reduce.out"}, index_reduce);
  book.kernel({"masked_scatter_"}, masked_scatter);
}

}  // namespace memcast::rules
