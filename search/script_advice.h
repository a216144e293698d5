#pragma once

#include "report/search/advice_report.h"
#include "search/source.h"

namespace memcast {

/// Adds the cheapest card, and what the peak suggests, for a job whose step memcast cannot change.
void add_advice_for_script(AdviceReport& report, const Source& source, const Job& job);

}  // namespace memcast
