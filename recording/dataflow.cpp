#include "recording/dataflow.h"

#include <boost/range/iterator_range.hpp>

#include <algorithm>
#include <utility>

namespace memcast {

std::int64_t TensorShape::elements() const {
  double count = 1;  // A damaged log may have any sizes.
  constexpr auto kMost = static_cast<double>(kMostBytes);
  for (const std::int64_t size : sizes) count = std::clamp(count * static_cast<double>(size), 0.0, kMost);
  return static_cast<std::int64_t>(count);
}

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

std::vector<std::size_t> Dataflow::inputs(Vertex vertex) const {
  std::vector<std::size_t> storages;
  for (const auto& edge : boost::make_iterator_range(boost::in_edges(vertex, *graph_)))
    storages.push_back((*graph_)[edge].storage);
  return storages;
}

}  // namespace memcast
