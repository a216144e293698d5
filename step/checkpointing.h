// Activation checkpointing, as `torch.utils.checkpoint` does it without re-entry.
//
// A checkpointed call keeps its inputs, and forgets all that autograd would save. When backward first wants one of
// those tensors, the call runs again, as far as the last tensor that it saves.
#pragma once

#include <span>
#include <string>

#include "step/device_model.h"

namespace memcast {

/// The model's graph, with the outermost calls that the patterns select checkpointed. Throws BadInput.
std::shared_ptr<torch::jit::Graph> with_checkpoints(const DeviceModel& model, std::span<const std::string> patterns);

}  // namespace memcast
