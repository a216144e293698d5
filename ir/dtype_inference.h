#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <optional>

namespace memcast {

/// The dtype that the graph's use of a tensor demands: int64 for token ids and class labels, bool for masks.
std::optional<c10::ScalarType> dtype_demanded_of(const torch::jit::Value& input);

}  // namespace memcast
