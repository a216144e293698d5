#include "support/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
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

[[noreturn]] void refuse_writing(const fs::path& path, const std::error_code& reason) {
  throw BadInput(fmt::format("cannot write {}: {}", path.string(), reason.message()),
                 "Name a file in a folder that exists and that you may write to.");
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

void write_file(const fs::path& path, std::string_view contents) {
  std::error_code error;
  const bool is_pipe_or_device = fs::is_other(path, error);
  error = is_pipe_or_device ? write_in_place(path, contents) : write_by_rename(path, contents);
  if (error) refuse_writing(path, error);
}

}  // namespace memcast
