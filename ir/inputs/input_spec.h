#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "job/input_request.h"

namespace memcast {

/// A tensor as the user wrote it: `8x128`, `[8, 128]:long` or `Bx128:bool:ones`.
struct InputSpec {
  std::vector<std::int64_t> shape;
  std::optional<c10::ScalarType> dtype;
  std::optional<double> fill;
};

/// Throws BadInput.
InputSpec parse_input_spec(std::string_view text, const Dimensions& dimensions = {});

}  // namespace memcast
