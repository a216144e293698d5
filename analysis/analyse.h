#pragma once

#include "analysis/allocator/replay.h"
#include "analysis/room.h"
#include "recording/recording.h"
#include "report/profile/profile.h"

namespace memcast {

/// Replays the recording in the allocator of the release that made it, and tells what that shows.
Profile analyse(const Recording& run, const Card& card, const AllocatorSettings& settings = {}, const Room& room = {});

/// The allocator model's own replay for that profile, which tells where each block lies.
Replay modelled_replay(const Recording& run, const Card& card, const AllocatorSettings& settings, const Room& room);

}  // namespace memcast
