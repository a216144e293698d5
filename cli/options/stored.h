// The files that `report` and `compare` read.
#pragma once

#include <optional>
#include <string>

#include "report/profile/profile.h"
#include "snapshot/error_text.h"
#include "support/limits.h"

namespace memcast::cli {

/// A profile's JSON, or a snapshot of PyTorch's allocator. Throws BadInput.
Profile read_stored(const std::string& path, const Limits& limits);

/// From a file that is neither, from standard input for `-`, or from the argument itself. Throws BadInput for text that
/// has none.
std::optional<MemoryError> read_memory_error(const std::string& argument);

}  // namespace memcast::cli
