#pragma once

#include <ATen/core/Tensor.h>

#include <span>

#include "job/options.h"

namespace memcast {

/// With its whole path. A tied one comes under each of its names.
using NamedParameter = std::pair<std::string, at::Tensor>;

/// Sets `requires_grad` of the parameters as `train_only` and `freeze` say. Throws BadInput.
void choose_trained_parameters(std::span<const NamedParameter> named, const StepOptions& options);

}  // namespace memcast
