// A vertex for each operator that ran, in order, and an edge for each tensor that it read.
#pragma once

#include <boost/graph/adjacency_list.hpp>

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "recording/stacks.h"
#include "support/bytes.h"

namespace memcast {

struct TensorShape {
  std::vector<std::int64_t> sizes;
  std::string_view dtype;  ///< Empty where the shape is not known.

  [[nodiscard]] std::int64_t elements() const;
};

struct Operation {
  std::string name;                  ///< As the model called it: `linear`, and not the `addmm` inside.
  std::string autograd_node;         ///< In backward, the node that called it.
  std::size_t stretch = 0;           ///< The number of boundary marks before it.
  std::vector<TensorShape> outputs;  ///< Those on the GPU.
  std::vector<TensorShape> inputs;
  Stack stack;  ///< The calls that ran it, or that ran what it differentiates.

  /// What a user knows it by.
  [[nodiscard]] const std::string& label() const { return autograd_node.empty() ? name : autograd_node; }
};

struct TensorUse {
  std::size_t storage = 0;
};

using DataflowGraph = boost::adjacency_list<boost::vecS, boost::vecS, boost::bidirectionalS, Operation, TensorUse>;
using Vertex = DataflowGraph::vertex_descriptor;

/// One allocation. Views and in-place results share their source's.
struct Storage {
  Bytes bytes = 0;
  TensorShape shape;
  Vertex made_by = 0;
  std::optional<Vertex> released_by;  ///< The last operator that started before its release.
  bool is_scratch = false;            ///< Released before the operator that made it returned.
};

class Dataflow {
 public:
  Dataflow(std::unique_ptr<DataflowGraph> graph, std::vector<Storage> storages, std::vector<Vertex> vertices_by_event,
           std::set<std::string> kernels);

  [[nodiscard]] const DataflowGraph& graph() const { return *graph_; }
  [[nodiscard]] const std::vector<Storage>& storages() const { return storages_; }

  /// The operator that was running, or had run last, at that event of the trace.
  [[nodiscard]] Vertex vertex_at(std::size_t event) const { return vertices_by_event_.at(event); }

  /// The CUDA kernels that the operators came to.
  [[nodiscard]] const std::set<std::string>& kernels() const { return kernels_; }

  /// The storages that the operator read, in the order of its arguments.
  [[nodiscard]] std::vector<std::size_t> inputs(Vertex vertex) const;

  /// The operators that read the storage, through any view, in order.
  [[nodiscard]] const std::vector<Vertex>& readers(std::size_t storage) const { return readers_.at(storage); }

 private:
  std::unique_ptr<DataflowGraph> graph_;  ///< A pointer, since Boost copies a graph that is moved.
  std::vector<Storage> storages_;
  std::vector<std::vector<Vertex>> readers_;
  std::vector<Vertex> vertices_by_event_;
  std::set<std::string> kernels_;
};

}  // namespace memcast
