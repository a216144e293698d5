#include "support/patterns.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <set>
#include <vector>

#include "support/errors.h"
#include "support/text.h"

namespace memcast {

bool is_selected(std::span<const std::string> patterns, std::string path) {
  const auto matches = [&](const std::string& pattern) { return fnmatch(pattern.c_str(), path.c_str(), 0) == 0; };
  for (; !path.empty(); path = parent_of(path)) {
    if (std::ranges::any_of(patterns, matches)) return true;
  }
  return false;
}

void require_selection(std::string_view flag, std::span<const std::string> patterns,
                       std::span<const std::string> paths) {
  for (const std::string& pattern : patterns) {
    if (std::ranges::any_of(paths, [&](const std::string& path) { return is_selected({&pattern, 1}, path); })) continue;
    std::set<std::string> names;
    for (std::string path : paths) {
      for (; !path.empty(); path = parent_of(path)) names.insert(path);
    }
    throw BadInput(fmt::format("{} '{}' matches nothing that it could apply to", flag, pattern),
                   paths.empty() ? "The model has nothing of that kind, so leave it out."
                                 : fmt::format("{}Paths look like {}, and * matches any part of one.",
                                               suggest(pattern, std::vector(names.begin(), names.end())),
                                               paths[paths.size() / 2]));
  }
}

std::string as_pattern(std::string_view path) {
  std::string pattern;
  for (const char letter : path) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter == ',' ? '?' : letter;  // A comma parts two patterns.
  }
  return pattern;
}

std::string parent_of(std::string_view path) {
  const std::size_t dot = path.rfind('.');
  return std::string(path.substr(0, dot == std::string_view::npos ? 0 : dot));
}

}  // namespace memcast
