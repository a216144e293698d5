#include "support/errors.h"

#include <fmt/format.h>

#include "support/text.h"

namespace memcast {

std::string format_error(std::string_view kind, std::string_view cause, std::string_view next_step) {
  return fmt::format("memcast: {}: {}\n  {}\n", kind, printable(cause), printable(next_step));
}

std::string_view without_json_code(std::string_view message) {
  if (!message.starts_with("[json.exception")) return message;
  return trim(message.substr(0, message.find("; last read")).substr(message.find(']') + 1));
}

}  // namespace memcast
