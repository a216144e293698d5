#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace memcast {

enum class Colour : bool { kOff, kOn };
enum class Tone : std::uint8_t { kPlain, kGood, kDoubtful, kBad };

/// A line for a terminal, in bold and in its tone's colour. It is made printable.
std::string headline(std::string_view text, Tone tone, Colour colour);

/// A body under its title, after an empty line. Nothing if the body is empty.
std::string section(std::string_view title, std::string_view body, Colour colour);

}  // namespace memcast
