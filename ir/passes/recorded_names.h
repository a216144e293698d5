// Python's names for a traced or exported graph, which has only the source line of each operator.
//
// What a statement makes and a later one reads was bound to a name. That lives until its function returns, or until a
// statement binds the same names again. A trace keeps no code, so there only the same line does.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <string>
#include <string_view>

namespace memcast {

/// For an inlined graph with markers. It leaves scripted parts as they are.
void keep_names_of_source_lines(torch::jit::Graph& graph);

/// `a, b` for `a, b = f(x)`. Empty unless the line starts an assignment.
std::string assigned_names(std::string_view code);

}  // namespace memcast
