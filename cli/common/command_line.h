// Parses a command line, runs its action, and turns what happens into an exit code.
#pragma once

#include <CLI/CLI.hpp>

#include <cstdint>
#include <string>
#include <vector>

#include "cli/common/console.h"

namespace memcast::cli {

enum ExitCode : std::uint8_t { kDone = 0, kFailed = 1, kBadInput = 2, kCannotTell = 3 };

/// Ends a command that has said all that it has to say.
[[noreturn]] void exit_with(int code);

/// `arguments` are without the program's name.
int run_command_line(CLI::App& app, std::vector<std::string> arguments, const Console& console);

}  // namespace memcast::cli
