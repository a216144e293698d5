#include "ir/exported/lifetimes.h"

#include <limits>

#include "ir/passes/python_names.h"
#include "support/json.h"

namespace memcast::exported {
namespace {

/// The nodes inside a `cond` are left as they are.
Json note_of(const Document& node, torch::jit::Graph& graph) {
  const Document& metadata = node.at("metadata");
  if (!metadata.contains("custom") || graph.insertPoint()->owningBlock() != graph.block()) return Json::object();
  return parse_json(metadata.at("custom").get<std::string>(), "a node's notes").value("memcast", Json::object());
}

}  // namespace

void RecordedLifetimes::before(const Document& node) {
  release_until(note_of(node, graph_).value("number", std::int64_t{-1}));
}

void RecordedLifetimes::after(const Document& node, std::span<torch::jit::Value* const> results) {
  const auto dropped_at = note_of(node, graph_).value("dropped_at", std::vector<std::int64_t>());
  if (dropped_at.empty()) return;
  for (std::size_t index = 0; index < results.size(); ++index) {
    // A list of tensors is one result here, and lives as long as any of them.
    held_.emplace(dropped_at.size() == results.size() ? dropped_at[index] : std::ranges::max(dropped_at),
                  results[index]);
  }
}

void RecordedLifetimes::finish() { release_until(std::numeric_limits<std::int64_t>::max()); }

void RecordedLifetimes::release_until(std::int64_t number) {
  while (!held_.empty() && held_.begin()->first <= number) insert_hold(graph_, held_.extract(held_.begin()).mapped());
}

}  // namespace memcast::exported
