#pragma once

#include "search/source.h"
#include "snapshot/snapshot.h"

namespace memcast {

/// Of the card and the scenario that the job's profile shows.
Snapshot predict_snapshot(const Source& source, const Job& job, const Profile& profile);

}  // namespace memcast
