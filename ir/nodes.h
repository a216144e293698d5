#pragma once

#include <torch/csrc/jit/ir/ir.h>

namespace memcast {

/// Visits each node before those in its branches and loop bodies.
template <class Visit>
void for_each_node(torch::jit::Block& block, const Visit& visit) {
  for (torch::jit::Node* node : block.nodes()) {
    visit(*node);
    for (torch::jit::Block* inner : node->blocks()) for_each_node(*inner, visit);
  }
}

}  // namespace memcast
