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

/// What keeps a tensor of a script's alive, if no module or optimizer does. For a weight, what keeps its model.
struct Keeper {
  enum class Hold : std::uint8_t { kVariable, kException, kCycle };

  Hold hold = Hold::kVariable;
  std::string name;    ///< As `self.history`. For a cycle, the attribute or variable within it, if that is known.
  std::string source;  ///< The user's line that adds to it, if there is one.
  std::string code;    ///< That line itself.

  auto operator<=>(const Keeper&) const = default;
};

/// To follow "kept by".
std::string describe(const Keeper& keeper);

}  // namespace memcast
