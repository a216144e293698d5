#pragma once

#include "analysis/allocator/settings.h"
#include "recording/recording.h"
#include "report/profile/profile.h"
#include "snapshot/origin.h"

namespace memcast {

/// Of autograd, where a stack does not say which.
inline constexpr const char* kUnnamedNode = "backward";

/// One card's history, up to the request that it ran out of memory at. Each request is an operator with no shapes.
struct History {
  Recording run;
  Recording::Observed observed;
  std::vector<const Origin*> origins;  ///< By storage. Nothing for one of which the snapshot has no stack.
  std::vector<double> seconds;         ///< By event, if the snapshot has times.
  std::optional<OutOfMemory> failure;
};

History history_of(const Snapshot::Card& card, const std::vector<Origin>& origins, const Stacks& stacks,
                   const AllocatorSettings& settings);

}  // namespace memcast
