#pragma once

#include "estimator/allocator/replay.h"
#include "estimator/job.h"

namespace memcast {

/// A trace as the job's card would take it.
struct CardReplay {
  Replay figures;  ///< For a job that runs out of memory, those of a card with room to spare.
  Bytes usable = 0;
  int retries = 0;
  std::optional<Replay::Failure> failure;
};

CardReplay replay_on_card(const Trace& trace, const Job& job);

}  // namespace memcast
