#pragma once

#include <vector>

#include "recording/recording.h"

namespace memcast {

/// A row for each leaf call of the last micro-batch, and for each other call that ran operators of its own.
std::vector<ModuleFigures> module_figures(const Recording& run, Boundaries boundaries);

}  // namespace memcast
