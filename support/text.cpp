#include "support/text.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cstdlib>
#include <numeric>
#include <utility>

namespace memcast {
namespace {

/// The length of the printable UTF-8 character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t index) { return static_cast<unsigned char>(text[index]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(byte(0)));
  if (byte(0) < 0xc2 || length > 4 || length > text.size()) return 0;
  unsigned point = byte(0) & (0x7fU >> length);
  for (std::size_t index = 1; index < length; ++index) {
    if (std::countl_one(byte(index)) != 1) return 0;
    point = (point << 6U) | (byte(index) & 0x3fU);
  }
  constexpr std::array kLowest{0xa0U /*after the C1 controls*/, 0x800U, 0x10000U};
  const bool is_no_character = (point >= 0xd800 && point < 0xe000) || (point | 1U) == 0xffff || point > 0x10ffff;
  return point < kLowest.at(length - 2) || is_no_character ? 0 : length;
}

/// Runners look for `::` after any kind of space at the start of a line, and for the others anywhere in it.
bool starts_ci_command(std::string_view rest, std::string_view before) {
  const auto is_visible = [](char letter) { return letter > ' '; };
  return rest.starts_with("##[") || rest.starts_with("##vso[") ||
         (rest.starts_with("::") && std::ranges::none_of(before, is_visible));
}

/// How many letters must be put in, taken out or replaced.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = row[0]++;
    for (std::size_t index = 1; index < row.size(); ++index) {
      const std::size_t replaced = diagonal + (letter == to[index - 1] ? 0 : 1);
      diagonal = std::exchange(row[index], std::min({replaced, row[index] + 1, row[index - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::string lowercase(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string printable(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t length = starts_ci_command(text, safe) ? 0 : printable_length(text);
    if (length > 0) {
      safe += text.substr(0, length);
    } else {
      safe += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return safe;
}

std::string format_shape(std::span<const std::int64_t> shape) {
  return shape.empty() ? "scalar" : fmt::to_string(fmt::join(shape, "x"));
}

std::string format_tensor(std::span<const std::int64_t> shape, std::string_view dtype) {
  return fmt::format("{}:{}", format_shape(shape), dtype);
}

std::string suggest(std::string_view text, std::span<const std::string> names) {
  const auto distance = [lower = lowercase(text)](const std::string& name) {
    return edit_distance(lower, lowercase(name));
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() ||
      distance(*nearest) > std::max<std::size_t>(std::max(text.size(), nearest->size()) * 2 / 5, 1)) {
    return "";
  }
  return fmt::format("Did you mean {}? ", *nearest);
}

std::string shell_word(std::string_view word) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("%+,-./:=@_").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return fmt::format("'{}'", fmt::join(split(word, '\''), R"('\'')"));
}

std::string shell_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

std::string count_of(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace memcast
