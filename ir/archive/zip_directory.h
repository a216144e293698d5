// What a ZIP archive's directory says of each record, and LibTorch's reader keeps to itself. It needs no LibTorch.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>

namespace memcast {

struct ZipEntry {
  std::uint32_t checksum = 0;  ///< CRC-32. PyTorch writes zero where it is told to compute none.
  bool is_compressed = false;

  bool operator==(const ZipEntry&) const = default;
};

/// By the record's whole name.
using ZipDirectory = std::map<std::string, ZipEntry>;

/// Gives up to that many bytes from that offset.
using ReadBytes = std::function<std::string(std::uint64_t, std::size_t)>;

/// Nothing if it is damaged.
std::optional<ZipDirectory> read_zip_directory(std::uint64_t size, const ReadBytes& read);

/// The name that a record's own header has.
std::string read_local_name(std::uint64_t header_offset, const ReadBytes& read);

}  // namespace memcast
