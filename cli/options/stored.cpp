#include "cli/options/stored.h"

#include <fmt/format.h>

#include <fstream>

#include "report/profile/profile_file.h"
#include "snapshot/to_profile.h"
#include "support/files.h"
#include "support/process/watchdog.h"
#include "support/text.h"

namespace memcast::cli {

Profile read_stored(const std::string& path, const Limits& limits) {
  const std::string start = read_start(path, 4);
  if (start.starts_with("\x1f\x8b") || start.starts_with("PK\3\4")) {
    throw BadInput(path + " is an archive, and not a profile or a snapshot",
                   "Unpack it first. For a model, use `memcast estimate`.");
  }
  if (!is_pickle(start)) return read_profile(path);
  const Watchdog watchdog(limits, &Limits::seconds);
  std::ifstream file(path, std::ios::binary);
  return profile_of(read_snapshot(file, path), std::filesystem::path(path).filename().string());
}

std::optional<MemoryError> read_memory_error(const std::string& argument) {
  std::error_code is_no_path;
  const bool is_piped = argument == "-";
  if (!is_piped && !std::filesystem::exists(argument, is_no_path)) return find_memory_error(argument);
  // A pipe can be read only once, and a profile may come through one.
  if (!is_piped && (!std::filesystem::is_regular_file(argument) || is_pickle(read_start(argument, 1))))
    return std::nullopt;
  const std::string text = read_text_file(is_piped ? "/dev/stdin" : argument);
  if (!is_piped && (contains(text, "\"schema_version\"") || contains(text, "\"mem_stats\""))) return std::nullopt;
  std::optional<MemoryError> error = find_memory_error(text);
  const bool may_be_other_file =
      !is_piped && (trim(text).find_first_of("{[/") == 0 || trim(text).empty() || text.find('\0') != std::string::npos);
  if (error || may_be_other_file) return error;
  throw BadInput(fmt::format("{} is not a profile or a snapshot, and has no out-of-memory error of CUDA's",
                             is_piped ? "the input" : argument),
                 "Give a file of --json or of _dump_snapshot, or the error's text with its \"Tried to allocate\".");
}

}  // namespace memcast::cli
