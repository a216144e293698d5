#include "support/shares.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "support/errors.h"
#include "support/text.h"

namespace memcast {

double parse_percent(std::string_view text) {
  constexpr double kMostPercent = 1e6;
  const std::string_view written = trim(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(written.begin(), written.end(), number, std::chars_format::fixed);
  const std::string_view unit = trim({rest, written.end()});
  if (error == std::errc() && number >= 0 && number <= kMostPercent && (unit == "%" || (unit.empty() && number == 0))) {
    return number / 100;
  }
  throw BadInput(fmt::format("'{}' is not a percentage", text), "Write it with its sign, as 2% or 0.5%.");
}

std::string format_percent(double fraction) { return fmt::format("{:g}%", 100 * fraction); }

std::string format_share(Bytes part, Bytes whole) {
  if (whole <= 0) return "-";
  const double share = 100.0 * static_cast<double>(part) / static_cast<double>(whole);
  return part > 0 && share < 1 ? "<1%" : fmt::format("{:.0f}%", share);
}

std::string format_change(double fraction) {
  if (fraction == 0) return "0%";
  return fmt::format("{:+.{}f}%", 100 * fraction, std::abs(fraction) < 1e-4 ? 4 : 2);
}

std::string format_signed_bytes(Bytes bytes) { return (bytes > 0 ? "+" : "") + format_bytes(bytes); }

}  // namespace memcast
