#include "ir/archive/sparse_file.h"

#include <algorithm>
#include <vector>

#include "ir/archive/file_signature.h"
#include "support/errors.h"
#include "support/json.h"

namespace memcast {
namespace {

constexpr int kStrippedVersion = 1;

}  // namespace

void SparseFile::copy_extents(std::uint64_t offset, std::span<char> to) const {
  auto extent = extents.upper_bound(offset);
  if (extent != extents.begin()) --extent;
  for (; extent != extents.end() && extent->first < offset + to.size(); ++extent) {
    const auto& [start, bytes] = *extent;
    const std::uint64_t from = std::max(start, offset);
    const std::uint64_t end = std::min(start + bytes.size(), offset + to.size());
    if (from < end) std::copy_n(&bytes[from - start], end - from, &to[from - offset]);
  }
}

bool SparseFile::has_hole_at(std::uint64_t offset) const {
  const auto later = extents.lower_bound(offset);
  return later == extents.begin() || std::prev(later)->first + std::prev(later)->second.size() <= offset;
}

std::string serialize(const SparseFile& file) {
  Json header{{"schema_version", kStrippedVersion}, {"size", file.size}, {"extents", Json::array()}};
  std::string contents;
  for (const auto& [offset, bytes] : file.extents) {
    header["extents"].push_back({offset, bytes.size()});
    contents += bytes;
  }
  return fmt::format("{}{}\n{}", kStrippedMagic, on_one_line(header), contents);
}

SparseFile parse_sparse_file(std::string_view bytes, std::string_view origin) {
  const auto require = [&](bool holds) {
    if (!holds) {
      throw BadInput(fmt::format("{} is a stripped model that is cut short or damaged", origin),
                     "Make it again with `memcast strip`.");
    }
  };
  const std::size_t header_end = bytes.find('\n', kStrippedMagic.size());
  require(bytes.starts_with(kStrippedMagic) && header_end != std::string_view::npos);
  const Json header = parse_json(bytes.substr(0, header_end).substr(kStrippedMagic.size()), origin);
  require_schema(header, kStrippedVersion, origin, "a stripped model");
  Bytes size = 0;
  std::vector<std::vector<Bytes>> extents;
  JsonReader(header, origin).required("size", size);
  JsonReader(header, origin).required("extents", extents);

  SparseFile file{.size = static_cast<std::uint64_t>(size)};
  bytes.remove_prefix(header_end + 1);
  Bytes end = 0;
  for (const std::vector<Bytes>& extent : extents) {
    require(extent.size() == 2 && extent[0] >= end && extent[1] <= std::min(std::ssize(bytes), size - extent[0]));
    const auto length = static_cast<std::size_t>(extent[1]);
    file.extents[static_cast<std::uint64_t>(extent[0])] = bytes.substr(0, length);
    bytes.remove_prefix(length);
    end = extent[0] + extent[1];
  }
  require(bytes.empty());
  return file;
}

}  // namespace memcast
