#include "script/log/module_names.h"

#include <fmt/format.h>

#include <set>

namespace memcast {

std::vector<ModuleInfo> name_modules(const Log& log) {
  std::vector<std::string> trees;
  std::map<std::string, int> namesakes;
  std::vector<ModuleInfo> modules;
  std::set<std::size_t> models;
  for (const Log::Line& line : log.lines()) {
    if (line.entry == Entry::kTree) {
      const int count = ++namesakes[log.text(line[0])];
      trees.push_back(count > 1 ? fmt::format("{}#{}", log.text(line[0]), count) : log.text(line[0]));
    } else if (line.entry == Entry::kModule) {
      modules.push_back({log.text(line[1]), log.text(line[2]), line[3] != 0, line.index(0, trees.size())});
    } else if (line.entry == Entry::kEnter) {
      const std::size_t module = line.index(0, modules.size());
      if (modules[module].is_weighted) models.insert(modules[module].tree);
    }
  }
  if (models.size() == 1) trees[*models.begin()].clear();
  for (ModuleInfo& module : modules) {
    const std::string& tree = trees[module.tree];
    std::string& path = module.path;
    path = fmt::format("{}{}{}", tree, tree.empty() || path.empty() ? "" : ".", path);
  }
  return modules;
}

}  // namespace memcast
