#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>

#include "support/text.h"

namespace memcast {

/// For HTML or SVG, also within an attribute. Nothing else of it changes.
inline std::string escaped_markup(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    const bool is_markup = std::string_view("<>&\"'").find(letter) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return escaped;
}

inline std::string xml_text(std::string_view text) { return escaped_markup(printable(text)); }

}  // namespace memcast
