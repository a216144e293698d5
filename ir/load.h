#pragma once

#include <filesystem>
#include <functional>

#include "ir/program/program.h"

namespace memcast {

/// Throws BadInput, or CannotTell for an operator that LibTorch does not have and for a limit that is passed.
Program load_program(const std::filesystem::path& file, const LoadOptions& options = {});

/// Runs `load` within the limits, and turns LibTorch's exceptions into those of `load_program`.
void load_confined(const std::filesystem::path& file, const Limits& limits, const std::function<void()>& load);

}  // namespace memcast
