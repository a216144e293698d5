#pragma once

#include "script/launch.h"

namespace memcast {

/// Runs the script on this machine's card. Every figure is from PyTorch's own counters. Throws BadInput or CannotTell.
Profile measure_script(const Script& script, const Job& job);

}  // namespace memcast
