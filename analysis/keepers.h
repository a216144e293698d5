#pragma once

#include "recording/recording.h"

namespace memcast {

/// The hooks look only now and then, and see only Python's objects. This gives the same keeper to what the graphs of
/// the tensors that they found have saved, and to what the same lines left behind at other times.
void spread_keepers(Recording& run);

}  // namespace memcast
