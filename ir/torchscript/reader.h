#pragma once

#include "ir/archive/archive.h"
#include "ir/program/program.h"

namespace memcast::torchscript {

/// Reads what torch.jit.save wrote. Its devices are as they were saved. Throws BadInput, and for damage also LibTorch's
/// exceptions.
Program read_program(const std::shared_ptr<Archive>& archive, const LoadOptions& options);

}  // namespace memcast::torchscript
