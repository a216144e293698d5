#pragma once

#include <memory>

#include "ir/archive/archive.h"
#include "ir/program/program.h"

namespace memcast::exported {

/// Reads what torch.export.save wrote. Its devices are as they were saved. Throws BadInput or CannotTell, and for
/// damage also LibTorch's and nlohmann's exceptions.
Program read_program(const std::shared_ptr<Archive>& archive, const LoadOptions& options);

}  // namespace memcast::exported
