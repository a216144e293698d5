// Gives tensors the lives that they have in eager Python.
//
// TorchScript drops a value after its last use. Python keeps it while a name is bound to it, which is until the name
// is bound again or its function returns, and while it is an argument of a module's call.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

namespace memcast {

/// For one function, before its calls are marked and inlined. A traced one has only its calls to go by.
void keep_python_names(torch::jit::Graph& graph);

/// For one function, after its calls are marked: each call reads all its arguments, so that a checkpoint keeps them.
void use_all_arguments(torch::jit::Graph& graph);

/// For a graph that has only markers: what a call reads from outside it is taken for its arguments.
void hold_arguments_of_marked_calls(torch::jit::Graph& graph);

/// Keeps the value alive as far as the graph's insertion point.
void insert_hold(torch::jit::Graph& graph, torch::jit::Value* value);

bool is_hold(const torch::jit::Node& node);

}  // namespace memcast
