#pragma once

#include <torch/csrc/jit/api/module.h>

#include <filesystem>

namespace memcast {

/// Loads a TorchScript file onto the CPU. Tensors above 4 KiB are not read, take no memory, and must not be used
/// for their values. Smaller ones are real, since traced graphs do their size arithmetic in them.
torch::jit::Module load_without_weights(const std::filesystem::path& file);

}  // namespace memcast
