#include "report/text/style.h"

#include <fmt/color.h>

#include "support/text.h"

namespace memcast {

std::string headline(std::string_view text, Tone tone, Colour colour) {
  if (colour == Colour::kOff) return printable(text) + '\n';
  fmt::text_style style = fmt::emphasis::bold;
  if (tone == Tone::kGood) style |= fmt::fg(fmt::terminal_color::green);
  if (tone == Tone::kDoubtful) style |= fmt::fg(fmt::terminal_color::yellow);
  if (tone == Tone::kBad) style |= fmt::fg(fmt::terminal_color::red);
  return fmt::format(style, "{}", printable(text)) + '\n';
}

std::string section(std::string_view title, std::string_view body, Colour colour) {
  return body.empty() ? "" : fmt::format("\n{}{}", headline(title, Tone::kPlain, colour), body);
}

}  // namespace memcast
