#include "support/bytes.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "support/errors.h"
#include "support/text.h"

namespace memcast {

Bytes parse_bytes(std::string_view text) {
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, Bytes>>({
      {"", 1},
      {"b", 1},
      {"kb", 1'000},
      {"mb", 1'000'000},
      {"gb", 1'000'000'000},
      {"tb", 1'000'000'000'000},
      {"kib", kKiB},
      {"mib", kMiB},
      {"gib", kGiB},
      {"tib", 1024 * kGiB},
  });
  const std::string written = lowercase(trim(text));
  const char* const end = written.data() + written.size();
  double number = 0;
  const auto [rest, error] = std::from_chars(written.data(), end, number, std::chars_format::fixed);
  const auto* unit = std::ranges::find(kUnits, trim({rest, end}), &decltype(kUnits)::value_type::first);
  if (error == std::errc() && unit != kUnits.end()) {
    const double bytes = number * static_cast<double>(unit->second);
    if (bytes >= 0 && bytes <= static_cast<double>(kMostBytes)) return std::llround(bytes);
  }
  throw BadInput(fmt::format("'{}' is not a size", text), "Write it as 8GiB, 500MB or a number of bytes.");
}

std::string format_bytes(Bytes bytes) {
  if (std::abs(bytes) < kKiB) return fmt::format("{} B", bytes);
  double value = static_cast<double>(bytes) / 1024;
  for (const char* unit : {"KiB", "MiB", "GiB", "TiB"}) {
    if (std::abs(value) < 1023.95) return fmt::format("{:.1f} {}", value, unit);  // More would print as 1024.0.
    value /= 1024;
  }
  return fmt::format("{:.1f} PiB", value);
}

}  // namespace memcast
