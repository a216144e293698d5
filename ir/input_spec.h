#pragma once

#include <c10/core/ScalarType.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace memcast {

/// A tensor as the user wrote it: `8x128` or `8x128:int64`.
struct InputSpec {
  std::vector<std::int64_t> shape;
  std::optional<c10::ScalarType> dtype;
};

/// Throws BadInput.
InputSpec parse_input_spec(std::string_view text);

}  // namespace memcast
