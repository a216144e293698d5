#include "recording/dataflow.h"

#include <boost/range/iterator_range.hpp>

#include <utility>

namespace memcast {

Dataflow::Dataflow(std::unique_ptr<DataflowGraph> graph, std::vector<Storage> storages,
                   std::vector<Vertex> vertices_by_event, std::set<std::string> kernels)
    : graph_(std::move(graph)),
      storages_(std::move(storages)),
      readers_(storages_.size()),
      vertices_by_event_(std::move(vertices_by_event)),
      kernels_(std::move(kernels)) {
  for (const Vertex reader : boost::make_iterator_range(boost::vertices(*graph_))) {
    for (const auto& edge : boost::make_iterator_range(boost::in_edges(reader, *graph_))) {
      readers_.at((*graph_)[edge].storage).push_back(reader);
    }
  }
}

}  // namespace memcast
