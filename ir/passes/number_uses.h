// What a graph does with a number that it reads from a tensor.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <optional>
#include <vector>

namespace memcast {

/// `x.item()`, `bool(x)`, `torch.equal(x, y)` and the like.
bool reads_number(const torch::jit::Node& node);

/// The bools and the tensors that are computed from the number. Nothing if it may reach a size, or is stored.
std::optional<std::vector<torch::jit::Value*>> ends_of_number(torch::jit::Value& number);

/// Whether the bool serves only checks, which raise if it has this value.
bool raises_if(const torch::jit::Value& condition, bool value);

}  // namespace memcast
