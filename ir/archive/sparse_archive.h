#pragma once

#include <caffe2/serialize/inline_container.h>

#include <map>
#include <string>

#include "ir/archive/sparse_file.h"

namespace memcast {

/// Writes a PyTorch archive in which some records have a size and no bytes.
class SparseArchiveWriter {
 public:
  /// Bytes that a hole has all the same, by their offset in it.
  using Stamps = std::map<std::uint64_t, std::string>;

  SparseArchiveWriter();

  void add(const std::string& name, std::string_view contents, bool compress);
  void add_hole(const std::string& name, std::size_t bytes, const Stamps& stamps = {});
  SparseFile finish();

 private:
  std::size_t append(const void* bytes, std::size_t count);

  SparseFile file_;
  std::uint64_t extent_ = 0;  ///< The offset of the one that is being written.
  std::uint64_t latest_hole_ = 0;
  caffe2::serialize::PyTorchStreamWriter zip_;
};

std::string read_record(caffe2::serialize::PyTorchStreamReader& zip, const std::string& name);

}  // namespace memcast
