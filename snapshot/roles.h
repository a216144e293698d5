#pragma once

#include "snapshot/to_recording.h"

namespace memcast {

/// Labels each storage by where it was made, and by how long it lives.
void infer_roles(History& history);

}  // namespace memcast
