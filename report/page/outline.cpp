#include "report/page/outline.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "report/text/grouping.h"
#include "support/text.h"

namespace memcast {
namespace {

/// A stored file can hold any path, and the tree is walked by recursion.
constexpr std::size_t kMostParts = 32;

struct Module {
  std::string note;
  std::vector<std::size_t> items;
  std::map<std::string, Module> children;

  Module& at(std::string_view path, std::size_t depth = 1) {
    if (path.empty()) return *this;
    const std::size_t dot = depth < kMostParts ? path.find('.') : std::string_view::npos;
    Module& child = children[std::string(path.substr(0, dot))];
    return dot == std::string_view::npos ? child : child.at(path.substr(dot + 1), depth + 1);
  }
};

using Modules = std::vector<const Module*>;

std::string unnumbered(const std::string& name) { return name.substr(0, name.find_last_not_of("0123456789") + 1); }

/// Blocks are alike if their parts have the same names, and leaves if they have the same type.
std::set<std::string> build_of(const Module& module) {
  std::set<std::string> parts;
  for (const auto& [name, child] : module.children) parts.insert('.' + unnumbered(name));
  return parts.empty() ? std::set{module.note} : parts;
}

/// `1, 2, 3, …`, for those that a star would not tell from their siblings.
std::string list_of(std::vector<std::string> names) {
  constexpr std::size_t kMostNamed = 3;
  std::ranges::stable_sort(names, {}, &std::string::size);
  if (names.size() > kMostNamed) {
    names.resize(kMostNamed);
    names.emplace_back("…");
  }
  return fmt::format("{{{}}}", fmt::join(names, ", "));
}

/// The blocks of a list are merged. Leaves, and names such as `down1` and `down2`, seldom repeat one another, and are
/// merged only where they would crowd the table.
std::vector<std::pair<std::string, Modules>> merged(const std::map<std::string, Modules>& siblings) {
  std::map<std::string, std::size_t> families;
  for (const auto& [name, modules] : siblings) families[unnumbered(name)] += unnumbered(name) == name ? 0 : 1;
  std::map<std::pair<std::string, std::set<std::string>>, std::vector<std::string>> alike;
  for (const auto& [name, modules] : siblings) {
    const std::string stem = unnumbered(name);
    const bool is_block = stem.empty() && !modules.front()->children.empty();
    const bool may_merge = stem != name && (is_block || families[stem] > kOverview.rows);
    alike[{may_merge ? stem : name, may_merge ? build_of(*modules.front()) : std::set<std::string>()}].push_back(name);
  }
  std::vector<std::pair<std::string, Modules>> groups;
  for (const auto& [key, names] : alike) {
    const bool is_whole = names.size() == 1 || names.size() == families[key.first];
    Modules& all = groups.emplace_back(is_whole ? common_pattern(names) : list_of(names), Modules()).second;
    for (const std::string& name : names) all.insert(all.end(), siblings.at(name).begin(), siblings.at(name).end());
  }
  return groups;
}

Outline outline(std::string name, const Modules& modules, Numbered numbered) {
  Outline whole{.name = std::move(name), .count = modules.size()};
  std::set<std::string> notes;
  std::map<std::string, Modules> children;
  for (const Module* module : modules) {
    if (!module->note.empty()) notes.insert(module->note);
    whole.items.insert(whole.items.end(), module->items.begin(), module->items.end());
    for (const auto& [part, child] : module->children) children[part].push_back(&child);
  }
  if (!notes.empty()) whole.note = *notes.begin() + (notes.size() > 1 ? ", …" : "");
  for (auto& [part, group] : numbered == Numbered::kMerged
                                 ? merged(children)
                                 : std::vector<std::pair<std::string, Modules>>(children.begin(), children.end())) {
    whole.children.push_back(outline(std::move(part), group, numbered));
  }
  if (!whole.items.empty() || whole.children.size() != 1) return whole;
  Outline only = std::move(whole.children.front());
  if (!whole.name.empty()) only.name = whole.name + '.' + only.name;
  return only;
}

}  // namespace

std::vector<Outline> outline_of(std::span<const ModuleItem> items, Numbered numbered) {
  Module model;
  Module none;
  for (std::size_t index = 0; index < items.size(); ++index) {
    const auto& [path, note] = items[index];
    Module& module = path ? model.at(*path) : none;
    module.items.push_back(index);
    if (!note.empty()) module.note = note;
  }
  std::vector<Outline> roots;
  if (!model.items.empty() || !model.children.empty()) {
    roots.push_back(outline("", {&model}, numbered));
    roots.back().name = module_label(roots.back().name);
  }
  if (!none.items.empty()) roots.push_back(outline(owner_label({}), {&none}, numbered));
  return roots;
}

std::string label_of(const Outline& outline, std::size_t count_above) {
  return printable(outline.name) + (outline.count == count_above ? "" : fmt::format(" ×{}", outline.count));
}

}  // namespace memcast
