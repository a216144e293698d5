#pragma once

#include <map>
#include <string>

#include "ir/exported/document.h"
#include "ir/program/program.h"

namespace memcast::exported {

/// The graph's values, by their names in the archive.
using Scope = std::map<std::string, torch::jit::Value*>;

/// Gives the program its schema and its example inputs, and its graph the arguments and the checks that hold them to
/// what was exported. The graph must have `self` alone so far.
void add_signature(const Document& exported, Program& program, Scope& scope);

}  // namespace memcast::exported
