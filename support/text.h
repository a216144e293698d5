#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace memcast {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

/// `text` with control characters and broken UTF-8 written as `\xNN`, so that a name from a model file cannot
/// drive the terminal.
std::string printable(std::string_view text);

/// `8x128`, or `scalar` for no dimensions.
std::string format_shape(std::span<const std::int64_t> shape);

/// `8x128:int64`.
std::string format_tensor(std::span<const std::int64_t> shape, std::string_view dtype);

/// `1 input`, `2 inputs`.
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace memcast
