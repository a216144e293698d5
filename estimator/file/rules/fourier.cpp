// Fourier transforms. cuFFT takes one batch dimension, and up to three that it transforms.
#include <numeric>
#include <ranges>

#include "estimator/file/rules/kit.h"
#include "estimator/file/values/unknown_values.h"
#include "hardware/fft_workspace.h"

namespace memcast::rules {
namespace {

using at::DimVector;

constexpr std::size_t kMostTransformed = 3;

bool is_power_of_two(int64_t size) { return (size & (size - 1)) == 0; }

void sort_by_stride(std::span<int64_t> dimensions, const Tensor& tensor) {
  std::ranges::sort(dimensions, std::greater(), [&](int64_t dimension) { return tensor.stride(dimension); });
}

/// cuFFT reads its input as a part of a larger dense array.
bool is_embedded(const Tensor& batch) {
  int64_t inner = batch.stride(-1);
  if (inner <= 0 || (batch.size(0) > 1 && batch.stride(0) == 0)) return false;
  for (int64_t dimension = batch.dim() - 2; dimension > 0; --dimension) {
    const int64_t stride = batch.stride(dimension);
    if (batch.size(dimension) == 1) continue;
    if (stride <= 0 || stride % inner != 0) return false;
    inner = stride;
  }
  return true;
}

/// One plan. It leaves `output` with the other dimensions outermost, in the order of the input's strides.
void run_plan(const Tensor& output, const Tensor& input, IntArrayRef sizes, IntArrayRef dimensions) {
  DimVector order(input.dim());
  std::iota(order.begin(), order.end(), 0);
  const auto is_batch = [&](int64_t dimension) { return std::ranges::find(dimensions, dimension) == dimensions.end(); };
  auto* const transformed = std::ranges::partition(order, is_batch).begin();
  sort_by_stride({order.begin(), transformed}, input);
  std::ranges::copy(dimensions, transformed);

  DimVector batched{-1};
  DimVector points;
  for (const int64_t dimension : dimensions) {
    batched.push_back(input.size(dimension));
    points.push_back(std::max(input.size(dimension), sizes[dimension]));
  }
  Tensor batch = input.permute(order).reshape(batched);
  const Tensor& complex = input.is_complex() ? input : output;
  const bool is_half_precision = complex.scalar_type() == at::kComplexHalf;
  TORCH_CHECK(!is_half_precision || std::ranges::all_of(points, is_power_of_two),
              "cuFFT only supports dimensions whose sizes are powers of two when computing in half precision");
  if (!is_embedded(batch) || (is_half_precision && batch.stride(-1) != 1))
    batch = batch.clone(MemoryFormat::Contiguous);
  UnknownValues::current().assume(Confidence::kUpperBound, kFftAssumption);
  raw_bytes(fft_workspace(points, batch.size(0), complex.element_size()));

  DimVector strides(order.size());
  for (int64_t stride = 1; const int64_t dimension : order | std::views::reverse)
    strides[dimension] = std::exchange(stride, stride * sizes[dimension]);
  output.as_strided_(sizes, strides);
}

/// Takes the innermost of the dimensions that are left.
void transform_some(const Tensor& output, const Tensor& input, IntArrayRef sizes, DimVector& left) {
  sort_by_stride(left, input);
  const std::size_t others = left.size() - std::min(left.size(), kMostTransformed);
  run_plan(output, input, sizes, IntArrayRef(left).slice(others));
  left.resize(others);
}

bool takes_one_plan(IntArrayRef dimensions) {
  return dimensions.size() <= kMostTransformed && (dimensions.size() < 2 || dimensions[0] != 0 || dimensions[1] != 1);
}

Tensor complex_to_complex(const Tensor& input, const std::vector<int64_t>& dimensions) {
  if (dimensions.empty()) return input.clone();
  Tensor output = empty_contiguous_like(input);
  DimVector left(dimensions.begin(), dimensions.end());
  transform_some(output, input, input.sizes(), left);
  Tensor other = left.empty() ? Tensor() : empty_contiguous_like(input);
  while (!left.empty()) {
    std::swap(output, other);
    transform_some(output, other, input.sizes(), left);
  }
  return output;
}

Tensor real_to_complex(const Tensor& input, const std::vector<int64_t>& dimensions, Unused /*scale*/,
                       bool is_one_sided) {
  TORCH_CHECK(input.is_floating_point() && !dimensions.empty(), "a real FFT needs a dimension of real numbers");
  const int64_t last = dimensions.back();
  DimVector half(input.sizes());
  half[last] = (half[last] / 2) + 1;
  const IntArrayRef sizes = is_one_sided ? IntArrayRef(half) : input.sizes();
  Tensor output = empty_as(input, sizes, c10::toComplexType(input.scalar_type()));
  const bool is_aligned_as_complex = input.storage_offset() % 2 == 0;
  Tensor other =
      is_aligned_as_complex ? input : input.movedim(last, -1).clone(MemoryFormat::Contiguous).movedim(-1, last);
  if (takes_one_plan(dimensions)) {
    run_plan(output, other, sizes, dimensions);
    return output;
  }
  run_plan(output, other, half, last);
  other = empty_as(output, sizes);
  for (DimVector left(dimensions.begin(), dimensions.end() - 1); !left.empty();) {
    std::swap(output, other);
    transform_some(output, other, half, left);
  }
  return output.sizes() == sizes ? output : other.resize_(sizes, MemoryFormat::Contiguous);
}

// bfloat16 is transformed as float16 would be where cuFFT can, and otherwise in float32. The result is always wide.
Tensor any_real_to_complex(const Tensor& input, const std::vector<int64_t>& dimensions, Unused scale,
                           bool is_one_sided) {
  if (input.scalar_type() != at::kBFloat16) return real_to_complex(input, dimensions, scale, is_one_sided);
  const bool stays_narrow = card().capability >= 80 && std::ranges::all_of(dimensions, [&](int64_t dimension) {
                              return is_power_of_two(input.size(dimension));
                            });
  if (!stays_narrow) return real_to_complex(input.to(at::kFloat), dimensions, scale, is_one_sided);
  const Tensor narrow = real_to_complex(input.view(at::kHalf), dimensions, scale, true);
  const Tensor wide = narrow.to(at::kComplexFloat);
  return is_one_sided ? wide : empty_as(wide, input.sizes());
}

// This transform overwrites its input, so it works on a copy.
Tensor complex_to_real(const Tensor& input, const std::vector<int64_t>& dimensions, Unused /*scale*/, int64_t length) {
  TORCH_CHECK(input.is_complex() && !dimensions.empty(), "an inverse real FFT needs a dimension of complex numbers");
  DimVector sizes(input.sizes());
  sizes[dimensions.back()] = length;
  Tensor output = empty_as(input, sizes, c10::toRealValueType(input.scalar_type()));
  if (takes_one_plan(dimensions)) {
    run_plan(output, input.clone(MemoryFormat::Contiguous), sizes, dimensions);
  } else {
    run_plan(output, complex_to_complex(input, {dimensions.begin(), dimensions.end() - 1}), sizes, dimensions.back());
  }
  return output;
}

}  // namespace

void add_fourier(RuleBook& book) {
  book.kernel({"_fft_c2c"}, complex_to_complex);
  book.kernel({"_fft_r2c"}, any_real_to_complex);
  book.kernel({"_fft_c2r"}, complex_to_real);
}

}  // namespace memcast::rules
