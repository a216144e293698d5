// What differs between the contents of two peaks.
#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <vector>

#include "report/profile/profile.h"
#include "report/text/table.h"

namespace memcast {

/// Only the shares that differ, the largest change first.
template <class Owner>
std::vector<Share<Owner>> changes_between(const std::vector<Share<Owner>>& before,
                                          const std::vector<Share<Owner>>& after) {
  std::map<Owner, Bytes> by_owner;
  for (const auto& [owner, bytes] : before) by_owner[owner] = -bytes;
  for (const auto& [owner, bytes] : after) by_owner[owner] = std::min(by_owner[owner] + bytes, 2 * kMostBytes);
  std::vector<Share<Owner>> changes;
  for (const auto& [owner, bytes] : by_owner) {
    if (bytes != 0) changes.push_back({owner, bytes});
  }
  std::ranges::stable_sort(changes, std::greater(), [](const Share<Owner>& change) { return std::abs(change.bytes); });
  return changes;
}

Table changes_table(std::span<const Share<Category>> changes);
Table changes_table(std::span<const ModuleShare> changes);
Table changes_table(std::span<const Share<SourceLines>> changes);

}  // namespace memcast
