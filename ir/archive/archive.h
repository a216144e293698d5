#pragma once

#include <caffe2/serialize/read_adapter_interface.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/archive/sparse_file.h"
#include "ir/archive/zip_directory.h"
#include "support/limits.h"

namespace caffe2::serialize {
class PyTorchStreamReader;
}

namespace memcast {

/// Smaller tensors are real, since traced graphs do their size arithmetic in them.
inline constexpr std::size_t kLargestReadTensor = 4096;

/// The bytes of a TorchScript or torch.export archive, from its file or from a stripped model.
// NOLINTNEXTLINE(misc-multiple-inheritance): LibTorch takes its readers as shared pointers.
class Archive final : public caffe2::serialize::ReadAdapterInterface, public std::enable_shared_from_this<Archive> {
 public:
  struct Record {
    std::string name;
    std::uint64_t offset = 0;
    std::size_t bytes = 0;  ///< Once it is inflated.
    ZipEntry entry;

    /// The bytes of one storage.
    [[nodiscard]] bool is_tensor() const;
    /// Of a graph, and not of a module.
    [[nodiscard]] bool is_constant() const { return name.starts_with("constants/"); }
  };

  /// Judges by the file's bytes, and verifies the records that an estimate reads. Throws BadInput, saying what the file
  /// is instead.
  static std::shared_ptr<Archive> open(const std::filesystem::path& file, const Limits& limits);
  static std::shared_ptr<Archive> open(const std::filesystem::path& file, SparseFile stripped, const Limits& limits);

  explicit Archive(std::filesystem::path file) : file_(std::move(file)) {}
  ~Archive() override;
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  [[nodiscard]] std::size_t size() const override { return size_; }
  std::size_t read(std::uint64_t offset, void* to, std::size_t bytes, const char* what) const override;

  /// The same check for the large tensors. Throws BadInput.
  void verify_weights();

  /// Fills whole, fresh pages with bytes that tell this graph constant from the others, and reads next to nothing.
  [[nodiscard]] bool disguise(const Record& record, void* pages) const;

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] bool is_exported() const { return is_exported_; }
  [[nodiscard]] bool is_stripped() const { return stripped_.has_value(); }
  [[nodiscard]] const std::vector<Record>& records() const { return records_; }

 private:
  void read_directory(const Limits& limits);
  void verify(const Record& record, caffe2::serialize::PyTorchStreamReader& zip) const;
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::size_t most) const;

  std::filesystem::path file_;
  int descriptor_ = -1;
  std::size_t size_ = 0;
  bool is_exported_ = false;
  std::optional<SparseFile> stripped_;
  std::vector<Record> records_;
};

}  // namespace memcast
