// Estimates one job at many sizes of a named dimension. Each function throws BadInput or CannotTell.
#pragma once

#include <span>

#include "report/search/fit_report.h"
#include "search/source.h"

namespace memcast {

/// The dimension is the one name in the job's shapes that has no value. Sizes are multiples of `unit`.
FitReport fit(const Source& source, Job job, std::int64_t unit = 1);

/// Also tries each size on each of the usual cards.
FitReport sweep(const Source& source, Job job, const std::string& dimension, std::span<const std::int64_t> sizes);

}  // namespace memcast
