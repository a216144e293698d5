#include "cli/output.h"

#include <fmt/format.h>

#include <cstdlib>
#include <filesystem>
#include <set>

#include "support/errors.h"
#include "support/files.h"

namespace memcast::cli {
namespace {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

std::filesystem::path resolved(const std::string& path) {
  std::error_code unreadable;  // Reported when the file is opened.
  return path == kStandardOutput
             ? std::filesystem::path(path)
             : std::filesystem::weakly_canonical(std::filesystem::absolute(path, unreadable), unreadable);
}

}  // namespace

Colour choose_colour(bool is_terminal) {
  return is_terminal && environment("NO_COLOR").empty() && environment("TERM") != "dumb" ? Colour::kOn : Colour::kOff;
}

void check_destinations(const std::string& model, std::initializer_list<std::string> destinations) {
  std::set taken{resolved(model)};
  for (const std::string& destination : destinations) {
    if (!destination.empty() && !taken.insert(resolved(destination)).second) {
      throw BadInput(fmt::format("writing to {} would overwrite the model or another output", destination),
                     "Give each output a file of its own.");
    }
  }
}

void deliver(const std::string& destination, std::string_view contents, const Console& console) {
  if (destination == kStandardOutput) {
    console.out << contents;
  } else {
    write_file(destination, contents);
  }
}

}  // namespace memcast::cli
