#pragma once

#include "ir/exported/module_builder.h"
#include "ir/program/program.h"

namespace memcast::exported {

/// Gives the program its graph, and all that follows from it.
void build_graph(const Document& exported, const ModuleTree& modules, const LoadOptions& options, Program& program);

}  // namespace memcast::exported
