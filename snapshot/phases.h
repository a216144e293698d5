#pragma once

#include <span>

#include "snapshot/origin.h"

namespace memcast {

/// The phase of each event. What the script does between two phases belongs to the later one, as in a prediction.
std::vector<Phase> phases_of(std::span<const Snapshot::Event> events, const std::vector<Origin>& origins);

/// Whether the event tells that the model is no longer being called from there.
bool ends_call(const Snapshot::Event& event, const Origin& origin, Stack call);

}  // namespace memcast
