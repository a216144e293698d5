#pragma once

#include <filesystem>

#include "search/advising.h"

namespace memcast {

/// Finds the cheapest changes that make a model file's job fit. Leaves the report's `command` empty. Throws BadInput or
/// CannotTell.
AdviceReport advise(const std::filesystem::path& model, const Job& job, const AdviceOptions& options = {});

}  // namespace memcast
