#pragma once

#include "report/search/plan_report.h"

namespace memcast {

/// One file that works offline, with the page of each layout in it.
std::string render_html(const PlanReport& report);

}  // namespace memcast
