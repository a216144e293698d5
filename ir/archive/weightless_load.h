#pragma once

#include <torch/csrc/jit/api/module.h>

#include <memory>
#include <unordered_map>
#include <vector>

#include "ir/archive/archive.h"

namespace memcast {

struct WeightlessModule {
  torch::jit::Module root;
  std::unordered_map<const void*, Archive::Record> records;  ///< By the address of the storage made for each.
};

/// Loads onto the CPU. Large tensors are not read, take no memory, and must not be used for their values.
WeightlessModule load_without_weights(const std::shared_ptr<Archive>& archive);

inline constexpr std::size_t kStampBytes = 32;

/// Stands for bytes that were not read. They are zeros, and take no memory.
at::Tensor reserve_bytes(std::size_t count);

/// False for a CPU tensor whose bytes were not read.
bool has_values(const at::Tensor& tensor);

/// Whether a buffer is of a kind that holds positions, sizes or flags. Any other holds weights, as quantized ones do.
bool may_hold_sizes(c10::ScalarType dtype, std::int64_t dimensions);

/// The same for a constant or a plain attribute, where tracing also puts the weights of a model that is not registered.
/// The few numbers of a small one may be scales, and leave no room for the stamp that tells stripped constants apart.
bool may_be_weight(c10::ScalarType dtype, std::int64_t dimensions, std::size_t bytes);

/// The arguments that a method was traced with, without their values. Files from before PyTorch 2 have none.
std::vector<c10::IValue> load_example_inputs(const std::shared_ptr<Archive>& archive, const std::string& method);

}  // namespace memcast
