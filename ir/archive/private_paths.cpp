#include "ir/archive/private_paths.h"

#include <algorithm>
#include <span>

#include "support/text.h"

namespace memcast {
namespace {

constexpr auto kNowhere = std::string_view::npos;
constexpr std::string_view kPyTorch = "/torch/";  // Reports pass over PyTorch's own lines.

/// The path in a line, which is all of it for a file's name.
std::string_view path_in(std::string_view line, bool is_whole_text) {
  constexpr std::string_view kOpening = "File \"";
  if (const std::string_view frame = trim(line); frame.starts_with(kOpening)) {
    return frame.substr(0, frame.rfind("\", line ")).substr(kOpening.size() - 1);
  }
  if (line.starts_with(' ') || line.starts_with('\t')) return {};  // Code.
  if (const std::size_t close = line.rfind("): "); close != kNowhere) return line.substr(0, line.rfind('(', close));
  const bool is_absolute = line.starts_with('/') || line.find(":\\") == 1;
  const bool is_of_fx = line.starts_with("<eval_with_key>");  // Which goes on ` from PATH:LINE in forward`.
  return is_whole_text && (is_absolute || is_of_fx || line.ends_with(".py")) ? line : std::string_view();
}

}  // namespace

std::string without_folders(std::string_view text) {
  std::string cleaned(text);
  for (const std::string_view line : split(text, '\n')) {
    std::string_view path = path_in(line, line.size() == text.size());
    if (path.starts_with('"')) path.remove_prefix(1);
    const std::size_t last = path.find_last_of("/\\");
    if (last == kNowhere) continue;
    const auto folders = std::span(cleaned).subspan(static_cast<std::size_t>(path.data() - text.data()), last + 1);
    std::ranges::fill(folders, '/');
    if (path.find(kPyTorch) != kNowhere) std::ranges::copy(kPyTorch, folders.last(kPyTorch.size()).begin());
  }
  return cleaned;
}

}  // namespace memcast
