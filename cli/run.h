#pragma once

#include <string>
#include <vector>

#include "cli/output.h"

namespace memcast::cli {

enum ExitCode : std::uint8_t { kDone = 0, kBadInput = 2, kCannotTell = 3 };

/// The whole command line, without the program's name.
int run(std::vector<std::string> arguments, const Console& console);

}  // namespace memcast::cli
