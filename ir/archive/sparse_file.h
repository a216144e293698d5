// The format of a stripped model: an archive with holes where its weights were. It needs no LibTorch.
//
// After the magic line comes a line of JSON, `{"schema_version": 1, "size": N, "extents": [[offset, length], ...]}`,
// and then the bytes of each extent.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

namespace memcast {

struct SparseFile {
  std::uint64_t size = 0;
  std::map<std::uint64_t, std::string> extents;  ///< By offset. They do not overlap, and all else is zero.

  /// Copies what the extents have of the bytes at `offset`, and leaves the rest of `to` as it is.
  void copy_extents(std::uint64_t offset, std::span<char> to) const;

  /// Whether the bytes before `offset` are not continued there.
  [[nodiscard]] bool has_hole_at(std::uint64_t offset) const;
};

std::string serialize(const SparseFile& file);

/// Throws BadInput.
SparseFile parse_sparse_file(std::string_view bytes, std::string_view origin);

}  // namespace memcast
