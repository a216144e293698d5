// What a node of autograd's graph passes back, for the figures of a module.
#pragma once

#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/functions/accumulate_grad.h>

#include "support/bytes.h"

namespace memcast {

inline bool is_accumulator(const torch::autograd::Node& node) {
  return dynamic_cast<const torch::autograd::AccumulateGrad*>(&node) != nullptr;
}

/// An accumulator, or the cast that autocast makes of a weight once, for all the calls that use it.
inline bool leads_to_parameter(const torch::autograd::Node& node) {
  return is_accumulator(node) || (node.num_outputs() == 1 && node.next_edge(0).is_valid() &&
                                  is_accumulator(*node.next_edge(0).function) && node.name() == "ToCopyBackward0");
}

inline Bytes gradient_bytes(const torch::autograd::Edge& edge) {
  const auto& gradient = edge.function->input_metadata(edge.input_nr);
  if (!gradient.options().device().is_cuda() || gradient.is_nested_tensor()) return 0;
  auto bytes = static_cast<Bytes>(gradient.options().dtype().itemsize());
  for (const c10::SymInt& size : gradient.shape_as_dim_vector()) bytes *= size.maybe_as_int().value_or(0);
  return round_to_block(bytes);
}

}  // namespace memcast
