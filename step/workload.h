#pragma once

#include <optional>
#include <string>
#include <vector>

#include "step/options.h"
#include "support/bytes.h"

namespace memcast {

/// What is done with a model, whether it is estimated or measured.
struct Workload {
  std::vector<std::string> input_shapes;  ///< `8x128` or `8x128:int64`, for each tensor argument in order.
  StepOptions step;
  std::optional<Bytes> usable_memory;  ///< What the allocator may take, with nothing subtracted.
};

}  // namespace memcast
