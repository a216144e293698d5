#pragma once

#include <torch/csrc/jit/api/module.h>

#include <map>
#include <string>

#include "ir/exported/weights.h"

namespace memcast::exported {

/// An exported program's weights, in a tree of modules like the model's own.
struct ModuleTree {
  torch::jit::Module root;
  std::map<std::string, std::string> paths;  ///< Of each weight in the tree, by its name in the graph.
  bool may_count_ties_twice = false;
};

ModuleTree build_modules(const Document& graph_module, Weights& weights);

}  // namespace memcast::exported
