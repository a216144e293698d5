#pragma once

#include <c10/core/ScalarType.h>

#include <optional>
#include <string>
#include <string_view>

namespace memcast {

/// Takes the usual names: `float16`, `torch.half` or `fp16`. Throws BadInput.
c10::ScalarType parse_dtype(std::string_view name);

inline std::optional<c10::ScalarType> parse_dtype(const std::optional<std::string>& name) {
  return name ? std::optional(parse_dtype(std::string_view(*name))) : std::nullopt;
}

std::string_view name_of(c10::ScalarType dtype);

}  // namespace memcast
