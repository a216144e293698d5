// Takes module calls back out of an inlined graph, so that each can be run on its own.
#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <string>
#include <vector>

#include "ir/graph/module_tree.h"

namespace memcast {

/// The nodes from a call's first marker to its last.
struct MarkedCall {
  std::string path;
  torch::jit::Node* enter = nullptr;
  torch::jit::Node* leave = nullptr;
};

/// The calls whose module can be told without running the graph, each before those inside it.
std::vector<MarkedCall> find_marked_calls(torch::jit::Graph& graph, const std::vector<TreeModule>& modules);

/// Replaces the call with one node of this kind, which holds it as its subgraph.
void outline(const MarkedCall& call, c10::Symbol kind);

}  // namespace memcast
