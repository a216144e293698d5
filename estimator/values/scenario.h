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

/// What one run takes for the values that memcast does not have. The run adds what it meets.
struct Scenario {
  /// A place in the graph, and how often the same pass has been there before. Every step goes the same way.
  using Branch = std::pair<std::int64_t, int>;

  /// A parameter's module and name.
  using Parameter = std::pair<std::optional<std::size_t>, std::string>;

  std::map<Branch, bool> sides;
  std::vector<Branch> new_branches;  ///< Those that had no side when the run met them, and were taken as false.

  std::set<std::string> counting_lines;    ///< Where a size depended on values, and was taken at its largest.
  std::optional<std::string> shrunk_line;  ///< One where it is taken at `shrunk_count` instead.
  std::int64_t shrunk_count = 0;

  /// These get a gradient, whichever way the run goes. It is kept only for a model with open branches.
  std::set<Parameter> trained;
};

}  // namespace memcast
