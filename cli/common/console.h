#pragma once

#include <ostream>

#include "report/text/style.h"

namespace memcast::cli {

struct Console {
  std::ostream& out;
  std::ostream& err;
  Colour colour = Colour::kOff;
};

/// Colour goes only to a terminal, and not under NO_COLOR.
Colour choose_colour(bool is_terminal);

}  // namespace memcast::cli
