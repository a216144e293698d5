// Finds where a traced or exported graph shows that it is not its Python module.
#pragma once

#include <optional>
#include <string_view>

#include "ir/program/program.h"

namespace memcast {

struct DifferencesToFind {
  bool checkpoints = false;
  bool custom_functions = false;  ///< A trace with one cannot be saved.
};

/// Adds a caveat for each. The program's graph is inlined, and has its markers.
void note_python_differences(Program& program, const DifferencesToFind& wanted);

/// The most items between any two brackets of a line of Python. Nothing if the line does not show them all.
std::optional<std::size_t> most_arguments_in(std::string_view code);

}  // namespace memcast
