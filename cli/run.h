#pragma once

#include <string>
#include <vector>

#include "cli/common/console.h"

namespace memcast::cli {

/// Takes the whole command line, without the program's name, and returns the exit code.
int run(std::vector<std::string> arguments, const Console& console);

}  // namespace memcast::cli
