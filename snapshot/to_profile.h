#pragma once

#include "report/profile/profile.h"
#include "snapshot/snapshot.h"

namespace memcast {

/// Of the card that ran out of memory, or else of the one that allocates most. Throws BadInput if no card was used.
Profile profile_of(const Snapshot& snapshot, const std::string& name);

}  // namespace memcast
