#include "report/text/changes.h"

#include "report/text/grouping.h"
#include "support/shares.h"

namespace memcast {
namespace {

Table table_of(const std::string& heading, const std::vector<Group>& groups, const auto& changes) {
  Table table("<>", {heading, "change"});
  for (const Group& group : groups) {
    table.add(
        {group.name, format_signed_bytes(sum_of(group, [&](std::size_t index) { return changes[index].bytes; }))});
  }
  return table;
}

Table table_of_single_rows(const std::string& heading, const auto& changes, const auto& name_of_owner) {
  std::vector<std::string> names;
  std::vector<Bytes> sizes;
  for (const auto& [owner, bytes] : changes) {
    names.emplace_back(name_of_owner(owner));
    sizes.push_back(bytes);
  }
  return table_of(heading, first_and_others(names, sizes, kAccount), changes);
}

}  // namespace

Table changes_table(std::span<const Share<Category>> changes) {
  return table_of_single_rows("category", changes, [](Category category) { return name_of(category); });
}

Table changes_table(std::span<const ModuleShare> changes) {
  return table_of("module", group_modules(changes, kAccount), changes);
}

Table changes_table(std::span<const Share<SourceLines>> changes) {
  return table_of_single_rows("line", changes, [](const SourceLines& lines) { return describe(lines); });
}

}  // namespace memcast
