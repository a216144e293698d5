#pragma once

#include <optional>
#include <string>

#include "recording/vocabulary.h"

namespace memcast {

/// What a tensor is to the step.
struct Role {
  Category category = Category::kConstants;
  std::optional<std::size_t> module;
  std::string name;
};

}  // namespace memcast
