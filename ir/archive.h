#pragma once

#include <caffe2/serialize/read_adapter_interface.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/sparse_file.h"
#include "support/limits.h"

namespace memcast {

/// The bytes of a TorchScript or torch.export archive, from its file or from a stripped model.
class Archive final : public caffe2::serialize::ReadAdapterInterface {
 public:
  /// The bytes of one storage.
  struct TensorRecord {
    std::uint64_t offset = 0;
    std::size_t bytes = 0;
    bool is_constant = false;  ///< Of a graph, and not of a module.
    bool is_spare = false;     ///< No estimate needs its values: it is an example input, or an exported weight.
  };

  /// Judges by the file's bytes. Throws BadInput, saying what the file is instead.
  static std::shared_ptr<Archive> open(const std::filesystem::path& file, const Limits& limits);
  static std::shared_ptr<Archive> open(const std::filesystem::path& file, SparseFile stripped, const Limits& limits);

  explicit Archive(std::filesystem::path file) : file_(std::move(file)) {}
  ~Archive() override;
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  [[nodiscard]] std::size_t size() const override { return size_; }
  std::size_t read(std::uint64_t offset, void* to, std::size_t bytes, const char* what) const override;

  /// Fills whole, fresh pages with bytes that tell this graph constant from the others, and reads next to nothing.
  [[nodiscard]] bool disguise(const TensorRecord& record, void* pages) const;

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] bool is_exported() const { return is_exported_; }
  [[nodiscard]] bool is_stripped() const { return stripped_.has_value(); }
  [[nodiscard]] const std::vector<TensorRecord>& tensor_records() const { return tensor_records_; }

 private:
  static void read_directory(const std::shared_ptr<Archive>& archive, const Limits& limits);
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::size_t most) const;

  std::filesystem::path file_;
  int descriptor_ = -1;
  std::size_t size_ = 0;
  bool is_exported_ = false;
  std::optional<SparseFile> stripped_;
  std::vector<TensorRecord> tensor_records_;  ///< In the file's order. Compressed ones are left out.
};

}  // namespace memcast
