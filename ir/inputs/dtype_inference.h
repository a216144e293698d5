#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <optional>
#include <span>

namespace memcast {

/// The dtype that the graph's use of a tensor demands: int64 for token ids and class labels, bool for masks.
/// `keys` lead from the input to the tensor, through tuples, lists and dicts.
std::optional<c10::ScalarType> dtype_demanded_of(const torch::jit::Value& input,
                                                 std::span<const c10::IValue> keys = {});

/// The keys that the graph looks up in a dict by name, in order.
std::vector<std::string> keys_read_from(const torch::jit::Value& dict);

}  // namespace memcast
