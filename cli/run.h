#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "cli/common/console.h"

namespace memcast {
class Source;
}

namespace memcast::cli {

/// Gives the job's model in place of a file, whose name then only labels it.
using OpenModule = std::function<std::unique_ptr<Source>()>;

/// Takes the whole command line, without the program's name, and returns the exit code.
int run(std::vector<std::string> arguments, const Console& console, const OpenModule& open_module = {});

}  // namespace memcast::cli
