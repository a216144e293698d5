#include "ir/input_spec.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "ir/dtypes.h"
#include "support/bytes.h"
#include "support/errors.h"
#include "support/text.h"

namespace memcast {

InputSpec parse_input_spec(std::string_view text) {
  const std::size_t colon = text.find(':');
  InputSpec spec;
  std::int64_t room = kMostBytes / 16;  // In elements of the widest dtype.
  for (const std::string_view written : split(text.substr(0, colon), 'x')) {
    std::int64_t size = 0;
    const auto [rest, error] = std::from_chars(written.begin(), written.end(), size);
    if (error == std::errc::invalid_argument || rest != written.end() || written.starts_with('-')) {
      throw BadInput(fmt::format("'{}' is not a shape", text),
                     "Write whole sizes joined by x, with a dtype if you wish: 8x128 or 8x128:int64.");
    }
    if (error != std::errc() || size > room) {
      throw BadInput(fmt::format("the shape {} is too large to count", text), "Check it for a slip of the keyboard.");
    }
    room /= std::max<std::int64_t>(size, 1);
    spec.shape.push_back(size);
  }
  if (colon != std::string_view::npos) spec.dtype = parse_dtype(text.substr(colon + 1));
  return spec;
}

}  // namespace memcast
