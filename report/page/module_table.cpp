#include "report/page/module_table.h"

#include <algorithm>
#include <functional>

#include "support/text.h"

namespace memcast {

void ModuleTable::add(const std::optional<std::string>& module, Bytes bytes, std::string note) {
  items_.push_back({module, std::move(note)});
  figures_.push_back({columns_.size() - 1, std::clamp(bytes, -kMostBytes, kMostBytes)});
}

void ModuleTable::combine(std::vector<Bytes>& values, Figure figure) const {
  Bytes& value = values[figure.column];
  if (columns_[figure.column].total == Total::kSum) {
    value = std::clamp(value + figure.bytes, -kMostBytes, kMostBytes);
  } else if (std::abs(figure.bytes) > std::abs(value)) {
    value = figure.bytes;
  }
}

Json ModuleTable::row(const Outline& outline, std::size_t count_above) const {
  std::vector<Bytes> values(columns_.size());
  for (const std::size_t item : outline.items) combine(values, figures_[item]);
  Json children = Json::array();
  if (!outline.children.empty() && std::ranges::any_of(values, std::identity()))
    children.push_back({{"name", "(its own)"}, {"note", ""}, {"values", values}, {"children", Json::array()}});
  for (const Outline& child : outline.children) {
    children.push_back(row(child, outline.count));
    const Json& below = children.back().at("values");
    for (std::size_t column = 0; column < values.size(); ++column)
      combine(values, {column, below[column].get<Bytes>()});
  }
  return {{"name", label_of(outline, count_above)},
          {"note", printable(outline.note)},
          {"values", values},
          {"children", std::move(children)}};
}

Json ModuleTable::rows(Numbered numbered) const {
  Json list = Json::array();
  for (const Outline& root : outline_of(items_, numbered)) list.push_back(row(root, 1));
  return list;
}

Json ModuleTable::document(const std::string& title, const std::string& caption, bool is_signed) const {
  if (std::ranges::none_of(items_, [](const ModuleItem& item) { return item.module.has_value(); })) return nullptr;
  Json table{{"title", title}, {"caption", caption}, {"signed", is_signed}, {"merged", rows(Numbered::kMerged)}};
  for (const Column& column : columns_) table["columns"].push_back(column.name);
  if (Json apart = rows(Numbered::kApart); apart != table["merged"]) table["apart"] = std::move(apart);
  return table;
}

}  // namespace memcast
