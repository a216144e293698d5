#pragma once

#include <string>
#include <vector>

#include "recording/recording.h"

namespace memcast {

/// A module that is worth checkpointing.
struct CheckpointCandidate {
  std::string path;
  Bytes saved = 0;           ///< What the end of forward would no longer hold.
  double share_of_work = 0;  ///< Of the forward pass. It is a rough count of arithmetic and of bytes written.
};

/// Modules that do not overlap, those that save the most bytes for their work first.
std::vector<CheckpointCandidate> rank_checkpoints(const Recording& run);

}  // namespace memcast
