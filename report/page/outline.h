// The modules as a tree that is short enough to read. The page's table and its flame graph both show it.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace memcast {

/// Anything that belongs to a module, such as a tensor or a call.
struct ModuleItem {
  std::optional<std::string> module;
  std::string note;  ///< Its type, where that is known. Only leaves with the same one are alike.
};

struct Outline {
  std::string name;  ///< Several parts of a path, where there is no other way down.
  std::string note;
  std::size_t count = 1;           ///< How many modules it stands for.
  std::vector<std::size_t> items;  ///< Its own, by their places in what was outlined.
  std::vector<Outline> children;
};

enum class Numbered : bool { kApart, kMerged };

/// The model, and then what belongs to no module. Either may be missing.
std::vector<Outline> outline_of(std::span<const ModuleItem> items, Numbered numbered);

/// `layers.* ×32`. What lies below a merged module repeats as often, and does not say so again.
std::string label_of(const Outline& outline, std::size_t count_above);

}  // namespace memcast
