// When a reduction has few outputs and many inputs, several thread blocks work on each output and meet in a staging
// buffer. Its size follows from the launch, which is chosen to fill the card's multiprocessors.
#include "estimator/file/rules/reduction_buffers.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "estimator/file/rules/kit.h"

namespace memcast::rules {
namespace {

constexpr int64_t kMostThreads = 512;
constexpr int64_t kFewestValuesPerThread = 16;
constexpr int64_t kMostValuesPerThread = 256;
constexpr int64_t kWidestLoad = 4;

/// How many neighbouring outputs a thread loads at once. Every size and stride must keep the loads aligned.
int64_t outputs_per_load(const at::TensorIterator& operands) {
  const int input = operands.ntensors() - 1;
  const int64_t element = operands.element_size(input);
  const auto first_kept = static_cast<std::size_t>(operands.num_reduce_dims());
  int64_t width = std::gcd(kWidestLoad, std::bit_cast<int64_t>(operands.data_ptr(input)) / element);
  for (std::size_t dim = 0; dim < operands.shape().size(); ++dim) {
    width = std::gcd(width, dim == first_kept ? operands.shape()[dim] : operands.strides(input)[dim] / element);
  }
  return width;
}

void stage(const at::TensorIterator& operands, Bytes accumulator_bytes) {
  if (operands.ndim() == 0) return;
  const int64_t outputs = operands.num_output_elements();
  const int64_t inputs_per_output = operands.numel() / outputs;
  const int input = operands.ntensors() - 1;
  const IntArrayRef strides = operands.strides(input);
  const auto first_kept = static_cast<std::size_t>(operands.num_reduce_dims());

  // A block's width lies along the input's fastest dimension, and its height along the other kind.
  const bool reduces_fastest = first_kept == strides.size() || strides[0] < strides[first_kept];
  const bool loads_outputs = !reduces_fastest && strides[first_kept] == operands.element_size(input);
  const int64_t load = loads_outputs ? outputs_per_load(operands) : 1;
  const int64_t threads = kMostThreads / load;
  const int64_t along = power_of_two_within(reduces_fastest ? inputs_per_output : outputs / load, threads);
  const int64_t height =
      power_of_two_within(reduces_fastest ? outputs : inputs_per_output, threads / std::min(along, kWarp));
  const int64_t width = std::min(along, threads / height);

  const int64_t values_per_thread = ceil_div(inputs_per_output, height * (reduces_fastest ? width : 1));
  const int64_t blocks = ceil_div(outputs / load, reduces_fastest ? 1 : width);
  const int64_t blocks_to_fill_card = card().multiprocessors * (card().threads_per_multiprocessor / (width * height));
  if (values_per_thread < kMostValuesPerThread || blocks > blocks_to_fill_card) return;

  const int64_t blocks_per_output =
      std::max(std::min(ceil_div(blocks_to_fill_card, blocks), ceil_div(values_per_thread, kFewestValuesPerThread)),
               ceil_div(values_per_thread, kMostValuesPerThread));
  if (blocks_per_output == 1) return;
  const Tensor staging =
      raw_bytes(accumulator_bytes * outputs * blocks_per_output * (reduces_fastest ? 1 : width * load));
  const Tensor semaphores = raw_bytes(4 * blocks);
}

}  // namespace

void run_reduction(const at::TensorIterator& operands, Bytes accumulator_bytes) {
  if (operands.numel() == 0) return;
  if (operands.can_use_32bit_indexing()) {
    stage(operands, accumulator_bytes);
    return;
  }
  // The work is done in pieces. Their partial results wait in the output, if its elements can hold them.
  const bool output_is_too_narrow = operands.element_size(0) < accumulator_bytes;
  const Tensor partial_results =
      raw_bytes(output_is_too_narrow ? operands.num_output_elements() * accumulator_bytes : 0);
  for (const at::TensorIterator& piece : operands.with_32bit_indexing()) stage(piece, accumulator_bytes);
}

// Welford's method keeps a mean, a sum of squares and the count twice.
void run_variance(const at::TensorIterator& operands) {
  run_reduction(operands, operands.input_dtype() == at::kDouble ? 32 : 16);
}

}  // namespace memcast::rules
