#include "support/files.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <optional>
#include <random>
#include <system_error>

#include "support/errors.h"

namespace memcast {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kAnyWriter = S_IWUSR | S_IWGRP | S_IWOTH;
constexpr mode_t kUsualMode = 0666;  // The umask narrows it.

std::error_code last_error() { return {errno, std::generic_category()}; }

std::optional<struct stat> status_of(const fs::path& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool is_open_as(const fs::path& path, int descriptor) {
  struct stat opened{};
  const auto named = status_of(path);
  return named && fstat(descriptor, &opened) == 0 && named->st_dev == opened.st_dev && named->st_ino == opened.st_ino;
}

std::error_code write_and_close(int descriptor, std::string_view contents) {
  if (descriptor < 0) return last_error();
  std::error_code error;
  while (!error && !contents.empty()) {
    const ssize_t written = write(descriptor, contents.data(), contents.size());
    if (written < 0) error = last_error();
    contents.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(written, 0)));
  }
  return close(descriptor) == 0 || error ? error : last_error();
}

std::error_code write_by_rename(const fs::path& path, std::string_view contents) {
  std::error_code error;
  const fs::path target = fs::weakly_canonical(path, error);  // A link is followed, not replaced.
  if (error) return error;
  const auto old = status_of(target);
  // A rename asks only the folder, and root may write anywhere.
  if (old && ((old->st_mode & kAnyWriter) == 0 || access(target.c_str(), W_OK) != 0)) {
    return std::make_error_code(std::errc::permission_denied);
  }
  const fs::path unfinished =
      fs::path(target).replace_filename(fmt::format(".{:x}.unfinished", std::random_device()()));
  const int descriptor = open(unfinished.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, old ? 0 : kUsualMode);
  if (descriptor < 0) return last_error();
  if (old) {
    // Only root can give a file away. Where the group cannot be kept either, another group gains nothing.
    const bool keeps_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                             fchown(descriptor, static_cast<uid_t>(-1), old->st_gid) == 0;
    fchmod(descriptor, old->st_mode & (keeps_group ? ACCESSPERMS : S_IRWXU | S_IRWXO));
  }
  error = write_and_close(descriptor, contents);
  if (!error) fs::rename(unfinished, target, error);
  if (error) unlink(unfinished.c_str());
  return error;
}

[[noreturn]] void refuse_writing(const fs::path& path, const std::error_code& reason) {
  throw BadInput(fmt::format("cannot write {}: {}", path.string(), reason.message()),
                 reason == std::errc::file_too_large || reason == std::errc::no_space_on_device
                     ? "Make room on the disk, or raise `ulimit -f`. Nothing was changed."
                     : "Name a file that is not read-only, in a folder that exists and that you may write to.");
}

std::string utf16_to_utf8(std::string_view bytes, bool is_big_endian) {
  const auto unit = [&](std::size_t index) -> unsigned {
    const unsigned first = static_cast<unsigned char>(bytes[2 * index]);
    const unsigned second = static_cast<unsigned char>(bytes[(2 * index) + 1]);
    return is_big_endian ? (first << 8U) | second : (second << 8U) | first;
  };
  std::string text;
  const std::size_t units = bytes.size() / 2;
  for (std::size_t index = 0; index < units; ++index) {
    unsigned point = unit(index);
    const bool opens_pair = (point & 0xfc00U) == 0xd800 && index + 1 < units;
    if (opens_pair) point = 0x10000 + ((point & 0x3ffU) << 10U) + (unit(++index) & 0x3ffU);
    constexpr std::array kLengthLimits{0x80U, 0x800U, 0x10000U};
    constexpr std::array kLeads{0x00U, 0xc0U, 0xe0U, 0xf0U};
    auto following = static_cast<unsigned>(std::ranges::upper_bound(kLengthLimits, point) - kLengthLimits.begin());
    text += static_cast<char>(kLeads.at(following) | (point >> (6 * following)));
    while (following-- > 0) text += static_cast<char>(0x80U | ((point >> (6 * following)) & 0x3fU));
  }
  return text;
}

}  // namespace

std::string read_text_file(const fs::path& path) {
  constexpr std::size_t kMostText = std::size_t{1} << 30U;  // An endless device must not fill the memory.
  std::ifstream file(path, std::ios::binary);
  std::string text;
  std::array<char, 65536> chunk{};
  while (text.size() <= kMostText && file.read(chunk.data(), std::ssize(chunk)).gcount() > 0) {
    text.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
  }
  if (!file.eof()) {
    const std::error_code reason(text.size() > kMostText ? EFBIG : errno, std::generic_category());
    throw BadInput(fmt::format("cannot read {}: {}", path.string(), reason.message()),
                   "Give the path of a file that you may read.");
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = utf16_to_utf8(text, text[0] == '\xfe');
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

void require_folder_for(const fs::path& path) {
  std::error_code error;
  if (path.has_parent_path() && !fs::is_directory(path.parent_path(), error)) {
    refuse_writing(path, error ? error : std::make_error_code(std::errc::not_a_directory));
  }
}

std::string read_start(const fs::path& path, std::size_t most) {
  std::error_code absent;
  std::string start(fs::is_regular_file(path, absent) ? most : 0, '\0');
  if (start.empty()) return start;
  start.resize(static_cast<std::size_t>(std::ifstream(path).read(start.data(), std::ssize(start)).gcount()));
  return start;
}

void write_file(const fs::path& path, std::string_view contents) {
  std::error_code error;
  const bool is_pipe_or_device = fs::is_other(path, error);
  error = is_pipe_or_device ? write_and_close(open(path.c_str(), O_WRONLY | O_CLOEXEC), contents)
                            : write_by_rename(path, contents);
  if (error) refuse_writing(path, error);
}

FileLock::FileLock(fs::path path) : path_(std::move(path)) {
  // The holder before may have renamed another file into its place.
  while (!is_open_as(path_, descriptor_)) {
    if (descriptor_ >= 0) close(descriptor_);
    descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kUsualMode);
    if (descriptor_ >= 0 && flock(descriptor_, LOCK_EX) == 0) continue;
    const std::error_code reason = last_error();
    if (descriptor_ >= 0) close(descriptor_);
    refuse_writing(path_, reason);
  }
}

FileLock::~FileLock() {
  std::error_code error;
  if (is_open_as(path_, descriptor_) && fs::file_size(path_, error) == 0)
    fs::remove(fs::canonical(path_, error), error);
  close(descriptor_);
}

}  // namespace memcast
