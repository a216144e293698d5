#include "support/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <system_error>

#include "support/errors.h"

namespace memcast {
namespace {

namespace fs = std::filesystem;

std::error_code write_in_place(const fs::path& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? std::error_code() : std::error_code(errno, std::generic_category());
}

std::error_code write_by_rename(const fs::path& path, std::string_view contents) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);  // A link is followed, not replaced.
  if (error) return error;
  const fs::path unfinished = fmt::format("{}.{}.unfinished", target.string(), getpid());
  error = write_in_place(unfinished, contents);
  if (!error) fs::rename(unfinished, target, error);
  std::error_code already_gone;
  fs::remove(unfinished, already_gone);
  return error;
}

}  // namespace

void write_file(const fs::path& path, std::string_view contents) {
  std::error_code error;
  const bool is_pipe_or_device = fs::is_other(path, error);
  error = is_pipe_or_device ? write_in_place(path, contents) : write_by_rename(path, contents);
  if (error) {
    throw BadInput(fmt::format("cannot write {}: {}", path.string(), error.message()),
                   "Name a file in a folder that exists and that you may write to.");
  }
}

}  // namespace memcast
