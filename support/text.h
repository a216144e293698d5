#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memcast {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
inline bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }

/// The whole of `text` as a number, or nothing.
template <class Number>
std::optional<Number> to_number(std::string_view text) {
  Number number{};
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc() && rest == text.end() ? std::optional(number) : std::nullopt;
}

std::vector<std::string_view> split(std::string_view text, char separator);

/// `text` with control characters and broken UTF-8 written as `\xNN`, so that a name from a model file cannot
/// drive the terminal. So is the start of what a CI runner would obey in a log: `::error::` or `##[error]`.
std::string printable(std::string_view text);

/// `8x128`, or `scalar` for no dimensions.
std::string format_shape(std::span<const std::int64_t> shape);

/// `8x128:int64`.
std::string format_tensor(std::span<const std::int64_t> shape, std::string_view dtype);

/// `Did you mean float16? `, if one of the names is a slip away from `text`, and otherwise nothing.
std::string suggest(std::string_view text, std::span<const std::string> names);

/// `word`, in quotes if a POSIX shell would read more into it.
std::string shell_word(std::string_view word);

/// The words as one command.
std::string shell_line(std::span<const std::string> words);

/// Empty where it is not set.
inline std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

/// `1 input`, `2 inputs`.
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace memcast
