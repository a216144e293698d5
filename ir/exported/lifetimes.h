#pragma once

#include <torch/csrc/jit/ir/ir.h>

#include <map>
#include <span>

#include "ir/exported/document.h"

namespace memcast::exported {

/// Keeps each value as long as Python did while the package exported the model. The package numbers the nodes, and
/// notes on each how many had run when its result was dropped. Other archives have no such notes.
class RecordedLifetimes {
 public:
  explicit RecordedLifetimes(torch::jit::Graph& graph) : graph_(graph) {}

  // Around the insertion of each exported node.
  void before(const Document& node);
  void after(const Document& node, std::span<torch::jit::Value* const> results);

  void finish();

 private:
  void release_until(std::int64_t number);

  torch::jit::Graph& graph_;
  std::multimap<std::int64_t, torch::jit::Value*> held_;  ///< By the first node that no longer sees it.
};

}  // namespace memcast::exported
