// Names the causes of a peak. Each follows from what the job did, and none from which library did it.
#pragma once

#include "analysis/findings/evidence.h"
#include "analysis/findings/unused.h"

namespace memcast {

/// Gives the profile its `alive_at_peak`, with their stacks, and its findings. It must have its other figures.
void explain_peak(Profile& profile, const Recording& run, const Replay& replay, std::vector<Alive> alive,
                  const findings::ExpandableNeed& expandable_need);

/// What makes that part of any job smaller. Empty where nothing does.
std::string_view remedy_for(Category category, Phase phase_of_peak);

}  // namespace memcast
