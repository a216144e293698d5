// Estimates a model file at many sizes of a named dimension. Each function throws BadInput or CannotTell.
#pragma once

#include <filesystem>

#include "search/sizes/sizing.h"

namespace memcast {

/// The dimension is the one name in the job's shapes that has no value. Sizes are multiples of `unit`.
FitReport fit(const std::filesystem::path& model, const Job& job, std::int64_t unit = 1);

/// Also tries each size on each of the usual cards.
FitReport sweep(const std::filesystem::path& model, const Job& job, const std::string& dimension,
                std::span<const std::int64_t> sizes);

}  // namespace memcast
