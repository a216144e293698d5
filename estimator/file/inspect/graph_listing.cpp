#include <boost/graph/filtered_graph.hpp>
#include <boost/graph/graphviz.hpp>
#include <boost/range/iterator_range.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <functional>
#include <set>
#include <sstream>

#include "estimator/file/file_source.h"
#include "estimator/inspect.h"
#include "recording/recording.h"
#include "report/text/table.h"
#include "search/worst_case.h"
#include "support/text.h"

namespace memcast {
namespace {

struct Row {
  std::string phase;
  std::string module;
  std::string operation;
  std::string shapes;
  Bytes new_bytes = 0;
  Bytes scratch_bytes = 0;
  std::optional<Vertex> last_use;
  bool is_on_gpu = false;
};

std::string list_shapes(const std::vector<TensorShape>& outputs) {
  constexpr std::size_t kMostShapes = 3;
  if (outputs.size() > kMostShapes) return count_of(outputs.size(), "tensor");
  std::string text;
  for (const TensorShape& output : outputs) {
    text += (text.empty() ? "" : " ") + format_tensor(output.sizes, output.dtype);
  }
  return text;
}

std::vector<Row> make_rows(const Recording& run) {
  const DataflowGraph& graph = run.flow().graph();
  std::vector<Row> rows;
  for (const Vertex vertex : boost::make_iterator_range(boost::vertices(graph))) {
    const Operation& operation = graph[vertex];
    const Place place = run.place_of(vertex);
    Row& row = rows.emplace_back(Row{
        .phase = std::string(name_of(place.phase)),
        .module = place.module ? module_label(*place.module) : "",
        .operation = operation.autograd_node.empty() ? operation.name : operation.autograd_node + '/' + operation.name,
        .shapes = list_shapes(operation.outputs),
        .is_on_gpu = !operation.outputs.empty() || boost::in_degree(vertex, graph) > 0});
    for (const Vertex reader : boost::make_iterator_range(boost::adjacent_vertices(vertex, graph))) {
      row.last_use = std::max(row.last_use.value_or(0), reader);
    }
  }
  for (std::size_t id = 0; id < run.flow().storages().size(); ++id) {
    const Storage& storage = run.flow().storages()[id];
    const auto& role = run.labels[id].role;
    if (role && role->category == Category::kWorkspaces) continue;  // They belong to no one operator.
    Row& row = rows[storage.made_by];
    (storage.is_scratch ? row.scratch_bytes : row.new_bytes) += storage.bytes;
    const auto& readers = run.flow().readers(id);
    if (!readers.empty()) row.last_use = std::max(row.last_use.value_or(0), readers.back());
    if (role && run.position_of(storage.made_by).phase == Phase::kLoad) {
      row.operation = role->name;
      if (role->module) row.module = module_label(run.timeline.modules[*role->module].path);
    }
  }
  return rows;
}

std::string list_inputs(const DataflowGraph& graph, Vertex vertex) {
  constexpr std::size_t kMostInputs = 4;
  std::set<Vertex> inputs;
  for (const auto& edge : boost::make_iterator_range(boost::in_edges(vertex, graph))) {
    inputs.insert(boost::source(edge, graph));
  }
  if (inputs.size() > kMostInputs) return count_of(inputs.size(), "node");
  return fmt::to_string(fmt::join(inputs, " "));
}

std::string render_table(const DataflowGraph& graph, const std::vector<Row>& rows) {
  Table table("><<<<<>>>");
  table.add({"node", "phase", "module", "operator", "reads", "shape", "bytes", "scratch", "last use"});
  for (Vertex vertex = 0; vertex < rows.size(); ++vertex) {
    const Row& row = rows[vertex];
    if (!row.is_on_gpu) continue;
    table.add({std::to_string(vertex), row.phase, row.module, row.operation, list_inputs(graph, vertex), row.shapes,
               std::to_string(row.new_bytes), std::to_string(row.scratch_bytes),
               row.last_use ? std::to_string(*row.last_use) : "-"});
  }
  return table.render("");
}

/// Graphviz reads backslash sequences and HTML entities even between quotes.
std::string dot_text(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text)) {
    if (letter == '"' || letter == '\\') escaped += '\\';
    escaped += letter == '&' ? "&amp;" : std::string(1, letter);
  }
  return escaped;
}

std::string render_dot(const DataflowGraph& graph, const std::vector<Row>& rows) {
  const std::function is_on_gpu = [&](Vertex vertex) { return rows[vertex].is_on_gpu; };
  const auto write_vertex = [&](std::ostream& out, Vertex vertex) {
    const Row& row = rows[vertex];
    out << fmt::format(R"( [label="{} {}\n{} {}\n{}\n{}"])", vertex, dot_text(row.operation), row.phase,
                       dot_text(row.module), row.shapes, format_bytes(row.new_bytes));
  };
  std::ostringstream dot;
  boost::write_graphviz(dot, boost::filtered_graph(graph, boost::keep_all(), is_on_gpu), write_vertex,
                        boost::default_writer(), [](std::ostream& out) { out << "node [shape=box];\n"; });
  return dot.str();
}

}  // namespace

GraphListing list_graph(const std::filesystem::path& model, const Job& job) {
  const std::shared_ptr<const Recording> run = worst_recording(FileSource(model, job), job);
  const std::vector<Row> rows = make_rows(*run);
  return {render_table(run->flow().graph(), rows), render_dot(run->flow().graph(), rows)};
}

}  // namespace memcast
