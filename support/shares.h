// Percentages, as users write them and as reports print them.
#pragma once

#include <string>
#include <string_view>

#include "support/bytes.h"

namespace memcast {

/// Reads `2%` or `0.5 %` as a fraction. A bare number other than 0 could mean either, and throws BadInput.
double parse_percent(std::string_view text);

/// `2%`, for a fraction that a user gave.
std::string format_percent(double fraction);

/// `15%` or `<1%`.
std::string format_share(Bytes part, Bytes whole);

/// `+1.25%`. Only an exact zero is written `0%`.
std::string format_change(double fraction);

/// `+1.5 MiB`.
std::string format_signed_bytes(Bytes bytes);

}  // namespace memcast
