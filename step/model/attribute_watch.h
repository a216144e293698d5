#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "ir/graph/module_tree.h"

namespace memcast {

/// Finds the attributes that a step changes in a way that can change the next, as a counter, a growing list or a
/// tensor that keeps its graph does.
class AttributeWatch {
 public:
  /// The modules must outlive it.
  explicit AttributeWatch(const std::vector<TreeModule>& modules) : modules_(modules), before_(take_prints()) {}

  /// Their paths.
  [[nodiscard]] std::vector<std::string> changed() const;

 private:
  /// By module and slot.
  using Prints = std::map<std::pair<std::size_t, std::size_t>, std::vector<double>>;

  [[nodiscard]] Prints take_prints() const;

  const std::vector<TreeModule>& modules_;
  Prints before_;
};

}  // namespace memcast
