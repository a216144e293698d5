#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/graph/module_tree.h"
#include "ir/program/program.h"
#include "job/options.h"
#include "step/observer.h"

namespace memcast {

/// A copy of a Program whose tensors are on the GPU.
struct DeviceModel {
  std::vector<TreeModule> modules;  ///< The root comes first.
  std::shared_ptr<torch::jit::Graph> graph;
  std::vector<RoleTensor> parameters;  ///< Tied ones once, in the order of Python's `parameters()`.
  std::vector<RoleTensor>
      constants;  ///< Tensors in plain attributes and in the graph, where a frozen model's weights are.

  /// As they are now: `forward` may assign others.
  [[nodiscard]] std::vector<RoleTensor> buffers() const;
};

/// Uploads in the order of Python's `.cuda()`, since the order moves reserved bytes.
DeviceModel upload_model(const Program& program, const StepOptions& options);

/// Only tensors of four or five dimensions have one.
std::optional<c10::MemoryFormat> channels_last_format(std::int64_t dimensions);

}  // namespace memcast
