#pragma once

#include <functional>

#include "recording/recording.h"

namespace memcast {

/// Adds what the steps that were not run may do: leak, or differ. `source_of` gives an operator's source line.
void note_later_steps(Recording& run, bool has_settled, const std::function<std::string(Vertex)>& source_of);

}  // namespace memcast
