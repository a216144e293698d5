#pragma once

#include <functional>

#include "analysis/allocator/replay.h"
#include "recording/recording.h"
#include "report/profile/profile.h"

namespace memcast::findings {

/// The job does not fit, and its tensors alone would.
bool is_only_fragmented(const Profile& profile);

/// The capacity with which the job would reach its end with expandable segments. Nothing if it has them already.
using ExpandableNeed = std::function<std::optional<Bytes>()>;

/// Memory that the allocator has reserved and that no tensor uses, if there is much of it.
std::optional<Finding> unused_memory(const Recording& run, const Replay& replay, const Profile& profile,
                                     const ExpandableNeed& expandable_need);

}  // namespace memcast::findings
