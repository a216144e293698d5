#pragma once

#include <c10/core/ScalarType.h>

#include <algorithm>
#include <vector>

namespace memcast {

/// A group for each dtype, as PyTorch's `foreach` code makes them. It takes them out of a hash table, the last one
/// seen first.
template <class Item, class DtypeOf>
std::vector<std::vector<Item>> group_by_dtype(const std::vector<Item>& items, DtypeOf dtype_of) {
  std::vector<std::vector<Item>> groups;
  for (const Item& item : items) {
    auto group = std::ranges::find(groups, dtype_of(item), [&](const auto& each) { return dtype_of(each.front()); });
    if (group == groups.end()) group = groups.emplace(groups.begin());
    group->push_back(item);
  }
  return groups;
}

}  // namespace memcast
