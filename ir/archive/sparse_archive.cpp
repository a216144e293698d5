#include "ir/archive/sparse_archive.h"

namespace memcast {

SparseArchiveWriter::SparseArchiveWriter()
    : zip_([this](const void* bytes, std::size_t count) { return append(bytes, count); }) {}

void SparseArchiveWriter::add(const std::string& name, std::string_view contents, bool compress) {
  zip_.writeRecord(name, contents.data(), contents.size(), compress);
}

void SparseArchiveWriter::add_hole(const std::string& name, std::size_t bytes, const Stamps& stamps) {
  zip_.writeRecord(name, nullptr, bytes);
  std::uint64_t free_from = 0;
  for (const auto& [offset, stamp] : stamps) {
    if (offset < free_from || offset + stamp.size() > bytes) continue;
    file_.extents[latest_hole_ + offset] = stamp;
    free_from = offset + stamp.size();
  }
}

SparseFile SparseArchiveWriter::finish() {
  zip_.writeEndOfFile();
  return std::move(file_);
}

// LibTorch's writer hands over no bytes for a record that was given none.
std::size_t SparseArchiveWriter::append(const void* bytes, std::size_t count) {
  if (bytes != nullptr) {
    file_.extents[extent_].append(static_cast<const char*>(bytes), count);
  } else if (count > 0) {
    latest_hole_ = file_.size;
    extent_ = file_.size + count;
  }
  file_.size += count;
  return count;
}

std::string read_record(caffe2::serialize::PyTorchStreamReader& zip, const std::string& name) {
  const auto [bytes, count] = zip.getRecord(name);
  return {static_cast<const char*>(bytes.get()), count};
}

}  // namespace memcast
