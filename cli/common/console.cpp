#include "cli/common/console.h"

#include "support/text.h"

namespace memcast::cli {

Colour choose_colour(bool is_terminal) {
  const bool is_wanted = environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
  return is_terminal && is_wanted ? Colour::kOn : Colour::kOff;
}

}  // namespace memcast::cli
