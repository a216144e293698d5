#pragma once

#include <initializer_list>
#include <ostream>
#include <string>
#include <string_view>

#include "report/render.h"

namespace memcast::cli {

struct Console {
  std::ostream& out;
  std::ostream& err;
  Colour colour = Colour::kOff;
};

/// Colour goes only to a terminal, and not under NO_COLOR.
Colour choose_colour(bool is_terminal);

/// The destination that stands for standard output.
inline constexpr std::string_view kStandardOutput = "-";

/// Refuses destinations that would overwrite the model or each other. Empty ones were not asked for.
void check_destinations(const std::string& model, std::initializer_list<std::string> destinations);

void deliver(const std::string& destination, std::string_view contents, const Console& console);

}  // namespace memcast::cli
