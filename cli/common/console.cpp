#include "cli/common/console.h"

#include <cstdlib>

namespace memcast::cli {

Colour choose_colour(bool is_terminal) {
  const bool is_wanted = environment_variable("NO_COLOR").empty() && environment_variable("TERM") != "dumb";
  return is_terminal && is_wanted ? Colour::kOn : Colour::kOff;
}

std::string environment_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

}  // namespace memcast::cli
