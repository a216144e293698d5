// The offsets of the fields are those of PKWARE's APPNOTE, section 4.3.
#include "ir/archive/zip_directory.h"

#include <algorithm>
#include <ranges>
#include <string_view>

#include "ir/archive/file_signature.h"

namespace memcast {
namespace {

constexpr std::size_t kLocalHeaderBytes = 30;
constexpr std::size_t kEntryBytes = 46;
constexpr std::size_t kEndBytes = 22;
constexpr std::size_t kWideEndBytes = 56;
constexpr std::size_t kLocatorBytes = 20;
constexpr std::uint64_t kLargestDirectory = std::uint64_t{1} << 28U;  // Millions of records.

/// Little-endian. What lies past the end reads as zeros.
std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t width) {
  std::uint64_t number = 0;
  for (const char byte : bytes.substr(std::min(offset, bytes.size()), width) | std::views::reverse) {
    number = (number << 8U) | static_cast<unsigned char>(byte);
  }
  return number;
}

std::optional<std::string> read_entries(std::uint64_t size, const ReadBytes& read) {
  const std::string last = read(size - std::min<std::uint64_t>(size, kSignatureBytes), kSignatureBytes);
  const std::string_view tail = last;
  const std::size_t end =
      tail.size() < kEndBytes ? std::string_view::npos : tail.rfind("PK\5\6", tail.size() - kEndBytes);
  if (end == std::string_view::npos) return std::nullopt;
  std::uint64_t length = number_at(tail, end + 12, 4);
  std::uint64_t offset = number_at(tail, end + 16, 4);
  if (end >= kLocatorBytes && tail.substr(end - kLocatorBytes).starts_with("PK\6\7")) {  // ZIP64.
    const std::string wide = read(number_at(tail, end - kLocatorBytes + 8, 8), kWideEndBytes);
    if (!wide.starts_with("PK\6\6")) return std::nullopt;
    length = number_at(wide, 40, 8);
    offset = number_at(wide, 48, 8);
  }
  if (length > std::min(size, kLargestDirectory) || offset > size - length) return std::nullopt;
  return read(offset, length);
}

}  // namespace

std::optional<ZipDirectory> read_zip_directory(std::uint64_t size, const ReadBytes& read) {
  const std::optional<std::string> entries = read_entries(size, read);
  if (!entries) return std::nullopt;
  ZipDirectory directory;
  for (std::string_view rest = *entries; !rest.empty();) {
    const std::size_t name_bytes = number_at(rest, 28, 2);
    const std::size_t bytes = kEntryBytes + name_bytes + number_at(rest, 30, 2) + number_at(rest, 32, 2);
    if (!rest.starts_with("PK\1\2") || bytes > rest.size()) return std::nullopt;
    directory[std::string(rest.substr(kEntryBytes, name_bytes))] = {
        .checksum = static_cast<std::uint32_t>(number_at(rest, 16, 4)), .is_compressed = number_at(rest, 10, 2) != 0};
    rest.remove_prefix(bytes);
  }
  return directory;
}

std::string read_local_name(std::uint64_t header_offset, const ReadBytes& read) {
  return read(header_offset + kLocalHeaderBytes, number_at(read(header_offset, kLocalHeaderBytes), 26, 2));
}

}  // namespace memcast
