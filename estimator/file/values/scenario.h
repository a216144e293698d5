#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "support/errors.h"

namespace memcast {

/// The most ways through a model's open branches that an estimate tries. Each is a whole run.
inline constexpr std::size_t kMostPaths = 64;

CannotTell too_many_paths(const std::string& where);

/// The sizes that are taken at `count`, and not at their largest.
struct Shrinking {
  std::optional<std::string> line;  ///< Without one, those of all lines.
  std::optional<int> parity;        ///< Only every other one of the line, from the first (0) or the second (1) on.
  std::int64_t count = 0;

  [[nodiscard]] bool takes(const std::string& on_line, int earlier) const {
    return line.value_or(on_line) == on_line && parity.value_or(earlier % 2) == earlier % 2;
  }
};

/// What one run takes for the values that memcast does not have. The run adds what it meets.
struct Scenario {
  /// A place in the graph, and how often the same pass has been there before. Every step goes the same way.
  using Branch = std::pair<std::int64_t, int>;

  /// A parameter's module and name.
  using Parameter = std::pair<std::optional<std::size_t>, std::string>;

  std::map<Branch, bool> sides;
  std::vector<Branch> new_branches;  ///< Those that had no side when the run met them, and were taken as false.

  /// Where a size depended on values, and whether more than one did so there in a pass.
  std::map<std::string, bool> counting_lines;
  std::optional<Shrinking> shrinking;

  // These are kept only for a model with open branches.
  std::set<Parameter> trained;
  std::set<Parameter> trained_elsewhere;  ///< They get a gradient, although this way gives them none.
};

}  // namespace memcast
