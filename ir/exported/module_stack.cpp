#include "ir/exported/module_stack.h"

#include <c10/util/Exception.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/text.h"

namespace memcast::exported {
namespace {

constexpr int kDeepestGraph = 32;

std::string_view metadata_of(const Document& node, const char* key) {
  const Document& metadata = node.at("metadata");
  return metadata.contains(key) ? std::string_view(metadata.at(key).get_ref<const std::string&>()) : "";
}

void visit_nodes(const Document& graph, const std::function<void(const Document&)>& visit, int depth) {
  TORCH_CHECK(depth < kDeepestGraph, "its graphs are nested too deep");
  for (const Document& node : list_at(graph, "nodes")) {
    visit(node);
    for (const Document& input : list_at(node, "inputs")) {
      const auto [tag, value] = untag(input.at("arg"));
      if (tag == "as_graph") visit_nodes(value.at("graph"), visit, depth + 1);
    }
  }
}

}  // namespace

// The text is `CALL,PATH,CLASS;CALL,PATH,CLASS`.
std::optional<std::vector<ModuleFrame>> module_stack_of(const Document& node) {
  const std::string_view text = metadata_of(node, "nn_module_stack");
  if (text.empty() || text.starts_with("_empty_nn_module_stack")) return std::nullopt;
  std::vector<ModuleFrame> stack;
  for (const std::string_view frame : split(text, ';')) {
    const std::vector<std::string_view> parts = split(frame, ',');
    TORCH_CHECK(parts.size() >= 3, "a node's nn_module_stack cannot be read");
    // A path may hold commas itself. Its call's name then holds as many.
    const std::span call = std::span(parts).first((parts.size() - 1) / 2);
    const std::span path = std::span(parts).first(parts.size() - 1).subspan(call.size());
    stack.push_back(
        {fmt::to_string(fmt::join(call, ",")), fmt::to_string(fmt::join(path, ",")), std::string(parts.back())});
  }
  return stack;
}

std::string_view traceback_of(const Document& node) { return metadata_of(node, "stack_trace"); }

void for_each_exported_node(const Document& graph, const std::function<void(const Document&)>& visit) {
  visit_nodes(graph, visit, 0);
}

}  // namespace memcast::exported
