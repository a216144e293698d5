#include "ir/inputs/input_spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "ir/graph/dtypes.h"
#include "support/bytes.h"
#include "support/text.h"

namespace memcast {
namespace {

constexpr std::size_t kMostDimensions = 64;  // As in PyTorch's kernels.

[[noreturn]] void refuse(std::string_view text) {
  throw BadInput(fmt::format("'{}' is not a shape", text),
                 "Write whole sizes joined by x, with a dtype if you wish: 8x128 or 8x128:int64.");
}

std::string_view inside(std::string_view text, std::string_view opening, std::string_view closing) {
  const bool is_enclosed =
      text.size() >= opening.size() + closing.size() && text.starts_with(opening) && text.ends_with(closing);
  return is_enclosed ? trim(text.substr(opening.size(), text.size() - opening.size() - closing.size())) : text;
}

/// Commas part the sizes if there are any, and otherwise any way of writing "times" does.
std::vector<std::string> split_sizes(std::string_view written) {
  std::string text(written);
  if (text.find(',') == std::string::npos) {
    for (const std::string_view times : {"x", "X", "×", "*"}) {
      for (std::size_t at = 0; (at = text.find(times, at)) != std::string::npos;) text.replace(at, times.size(), ",");
    }
  } else if (text.ends_with(',')) {
    text.pop_back();  // Python writes `(8,)`.
  }
  std::vector<std::string> sizes;
  for (const std::string_view size : split(text, ',')) sizes.emplace_back(trim(size));
  return sizes;
}

std::int64_t read_size(const std::string& word, std::string_view text, const Dimensions& dimensions) {
  const auto is_digit = [](unsigned char letter) { return std::isdigit(letter) != 0; };
  const auto is_of_name = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (word.empty() || !std::ranges::all_of(word, is_of_name)) refuse(text);
  if (is_digit(word[0])) {
    // `1,024` is more likely a thousand than two sizes.
    if (!std::ranges::all_of(word, is_digit) || (word.size() > 1 && word[0] == '0')) refuse(text);
    return to_number<std::int64_t>(word).value_or(kMostBytes);
  }
  if (const auto known = dimensions.find(word); known != dimensions.end()) return known->second;
  throw UnknownDimension(
      {fmt::format("'{}' is not a shape: {} has no value", text, word),
       fmt::format(
           "Write whole sizes, as in 8x128, or add --dimension {}=SIZE. A name with an x in it needs commas: B,ctx.",
           word)},
      word);
}

std::vector<std::int64_t> read_shape(std::string_view written, std::string_view text, const Dimensions& dimensions) {
  if (written.empty()) refuse(text);
  written = inside(inside(inside(written, "torch.Size(", ")"), "(", ")"), "[", "]");
  if (written.empty() || written == "scalar") return {};
  std::vector<std::int64_t> shape;
  std::int64_t room = kMostBytes / 16;  // In elements of the widest dtype.
  for (const std::string& word : split_sizes(written)) {
    shape.push_back(read_size(word, text, dimensions));
    if (shape.back() > room || shape.size() > kMostDimensions) {
      throw BadInput(fmt::format("the shape {} is too large to count", text), "Check it for a slip of the keyboard.");
    }
    room /= std::max<std::int64_t>(shape.back(), 1);
  }
  return shape;
}

std::optional<double> read_fill(std::string_view word) {
  if (word == "ones") return 1;
  if (word == "zeros") return 0;
  if (!word.starts_with("fill=")) return std::nullopt;
  const auto number = to_number<double>(word.substr(5));
  if (number && std::isfinite(*number)) return number;
  throw BadInput(fmt::format("'{}' is not a fill value", word), "Write ones, zeros or fill=NUMBER.");
}

}  // namespace

InputSpec parse_input_spec(std::string_view text, const Dimensions& dimensions) {
  const std::vector<std::string_view> parts = split(text, ':');
  InputSpec spec{.shape = read_shape(trim(parts[0]), text, dimensions)};
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const std::optional<double> fill = read_fill(trim(part));
    if (fill ? spec.fill.has_value() : spec.dtype.has_value()) {
      throw BadInput(fmt::format("'{}' has two {}", text, fill ? "fill values" : "dtypes"),
                     "Write it as 8x128:int64:ones.");
    }
    if (fill) {
      spec.fill = fill;
    } else {
      spec.dtype = parse_dtype(part);
    }
  }
  return spec;
}

}  // namespace memcast
