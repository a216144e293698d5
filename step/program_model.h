#pragma once

#include <memory>

#include "ir/inputs/input_binding.h"
#include "step/step_model.h"

namespace memcast {

/// Uploads the program. The arguments must outlive the result.
std::unique_ptr<StepModel> upload_program(const Program& program, const BoundInputs& inputs,
                                          const StepOptions& options);

}  // namespace memcast
