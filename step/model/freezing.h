#pragma once

#include <span>

#include "ir/graph/module_tree.h"
#include "job/options.h"

namespace memcast {

/// Sets `requires_grad` of the parameters as `train_only` and `freeze` say. Throws BadInput.
void choose_trained_parameters(std::span<const TreeModule> modules, const StepOptions& options);

}  // namespace memcast
