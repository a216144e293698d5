#pragma once

#include "recording/recording.h"

namespace memcast {

/// Finds what no module or optimizer names, by how it was made and used: copies of weights, and loaded checkpoints.
void label_copies(Recording& run);

}  // namespace memcast
