// The worst of the scenarios and ranks that a source records.
#pragma once

#include "search/source.h"

namespace memcast {

/// It lists the ranks.
Profile worst_of(std::vector<Profile> scenarios_and_ranks);

/// The job's own figures, with what was assumed on any way. `watch` sees each recording.
Profile worst_profile(const Source& source, const Job& job, const std::function<void(const Recording&)>& watch = {});

/// The one in which most bytes are alive.
std::shared_ptr<const Recording> worst_recording(const Source& source, const Job& job);

}  // namespace memcast
