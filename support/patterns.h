// Patterns of dotted paths, such as `blocks.*` or `*.lora_?`.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace memcast {

/// Whether a pattern matches the path or one above it. They are a shell's, and `*` also matches dots.
bool is_selected(std::span<const std::string> patterns, std::string path);

/// Throws BadInput for a pattern that selects none of the paths, which is surely a slip.
void require_selection(std::string_view flag, std::span<const std::string> patterns,
                       std::span<const std::string> paths);

/// A pattern of this one path.
std::string as_pattern(std::string_view path);

/// `blocks` for `blocks.3`, and nothing for `blocks`.
std::string parent_of(std::string_view path);

}  // namespace memcast
