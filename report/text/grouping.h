// Makes one row of what repeats, so that a short table explains a large model.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "report/profile/profile.h"

namespace memcast {

/// `layers.*.mlp.up_proj`: what the dotted paths have in common.
std::string common_pattern(std::span<const std::string> paths);

struct Group {
  std::string name;
  std::vector<std::size_t> members;  ///< Their places in what was grouped.
};

/// How many rows should hold what share of the whole.
struct Goal {
  std::size_t rows = 0;
  double share = 0;
};

inline constexpr Goal kOverview{6, 2.0 / 3};
inline constexpr Goal kAccount{5, 0.9};

/// The finest groups that reach the goal, the largest first. What is left over makes a last group, `3 others`, which
/// never holds most of the whole. The bytes may have a sign.
std::vector<Group> group_modules(std::span<const ModuleShare> shares, Goal goal);

/// The same for items that are only ever alone: the first of them, and then the others.
std::vector<Group> first_and_others(std::span<const std::string> names, std::span<const Bytes> bytes, Goal goal);

/// The sum of the members' figures. A stored file can hold any, so it stays within what can be counted.
Bytes sum_of(const Group& group, const std::function<Bytes(std::size_t)>& figure_of);

}  // namespace memcast
