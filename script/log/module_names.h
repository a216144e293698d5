#pragma once

#include "recording/timeline.h"
#include "script/log/log.h"

namespace memcast {

/// A script's only model has the paths that it would have in a file. Other paths start with their variable's name.
std::vector<ModuleInfo> name_modules(const Log& log);

}  // namespace memcast
