// Operators for what Python does around an exported graph, and TorchScript has no word for.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <string>

namespace memcast::exported {

/// Inserts `memcast::NAME`. helper_operators.cpp lists them.
torch::jit::Node* insert_helper(torch::jit::Graph& graph, const std::string& name,
                                c10::ArrayRef<torch::jit::Value*> inputs);

/// Makes the run fail with `message` unless `condition` holds.
void insert_requirement(torch::jit::Graph& graph, torch::jit::Value* condition, const std::string& message);

/// TorchScript does not take a bool for a Scalar, though the operators do.
torch::jit::Value* as_scalar(torch::jit::Value* number);

}  // namespace memcast::exported
