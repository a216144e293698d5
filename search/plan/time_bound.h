#pragma once

#include <map>

#include "hardware/rates.h"
#include "recording/totals/work.h"
#include "report/search/plan_report.h"

namespace memcast {

/// That of the slowest of the ranks that were run.
TimeBound time_bound(const std::map<int, Work>& by_rank, const Rates& rates);

}  // namespace memcast
