#pragma once

#include <ATen/TensorIterator.h>

#include "support/bytes.h"

namespace memcast::rules {

/// Allocates and releases what CUDA's generic reduction kernel takes, for an accumulator of the given size.
void run_reduction(const at::TensorIterator& operands, Bytes accumulator_bytes);

/// The same for a mean and a variance together.
void run_variance(const at::TensorIterator& operands);

}  // namespace memcast::rules
