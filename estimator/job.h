#pragma once

#include <optional>
#include <string>
#include <vector>

#include "estimator/cards.h"
#include "step/options.h"

namespace memcast {

/// What is done with a model, and on which card.
struct Job {
  std::vector<std::string> input_shapes;  ///< `8x128` or `8x128:int64`, for each tensor argument in order.
  StepOptions step;
  std::string gpu{kDefaultCard};
  std::optional<Bytes> usable_memory;  ///< What the allocator may take, with nothing subtracted.
};

}  // namespace memcast
