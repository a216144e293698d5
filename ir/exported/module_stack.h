// Reads where a node of an exported graph came from.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/exported/document.h"

namespace memcast::exported {

struct ModuleFrame {
  std::string call;  ///< Tells two calls of one module apart.
  std::string path;
  std::string type;  ///< With its Python module in front.

  bool operator==(const ModuleFrame&) const = default;
};

/// The calls that the node ran in, from the root's on. Nothing for a node that the exporter added.
std::optional<std::vector<ModuleFrame>> module_stack_of(const Document& node);

/// Python's, as it was when the node was made.
std::string_view traceback_of(const Document& node);

/// Visits the nodes of a graph, and of the graphs that they take.
void for_each_exported_node(const Document& graph, const std::function<void(const Document&)>& visit);

}  // namespace memcast::exported
