#include "ir/weightless_load.h"

#include <c10/core/CPUAllocator.h>
#include <caffe2/serialize/file_adapter.h>
#include <caffe2/serialize/inline_container.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <torch/csrc/jit/serialization/import.h>
#include <unistd.h>

#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <unordered_map>

namespace memcast {
namespace {

constexpr std::size_t kLargestReadTensor = 4096;

/// Gives large requests address space alone. The mapping is shared, since a private one counts against `ulimit -d`.
class ReservingAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(std::size_t bytes) override {
    if (bytes <= kLargestReadTensor) return c10::GetDefaultCPUAllocator()->allocate(bytes);
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    return {start, new Mapping{start, bytes}, unmap, c10::kCPU};
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override { default_copy_data(to, from, bytes); }

 private:
  struct Mapping {
    void* start;
    std::size_t bytes;
  };

  static void unmap(void* context) {
    const std::unique_ptr<Mapping> mapping(static_cast<Mapping*>(context));
    munmap(mapping->start, mapping->bytes);
  }
};

class ReservingScope {
 public:
  ReservingScope() {
    static ReservingAllocator allocator;  // Storages keep a pointer to it.
    c10::SetCPUAllocator(&allocator);
  }
  ~ReservingScope() { c10::SetCPUAllocator(previous_); }
  ReservingScope(const ReservingScope&) = delete;
  ReservingScope& operator=(const ReservingScope&) = delete;

 private:
  c10::Allocator* previous_ = c10::GetCPUAllocator();
};

/// Reads everything but the bytes of large tensor records.
class SkippingReader final : public caffe2::serialize::ReadAdapterInterface {
 public:
  explicit SkippingReader(const std::string& path) : path_(path), file_(path) {
    caffe2::serialize::PyTorchStreamReader archive(path);
    for (const std::string& name : archive.getAllRecords()) {
      const bool is_constant = name.starts_with("constants/");
      if (!is_constant && !name.starts_with("data/")) continue;
      const std::size_t bytes = archive.getRecordSize(name);
      if (bytes > kLargestReadTensor) skipped_[archive.getRecordOffset(name)] = {bytes, is_constant};
    }
  }

  [[nodiscard]] std::size_t size() const override { return file_.size(); }

  std::size_t read(std::uint64_t offset, void* to, std::size_t bytes, const char* what) const override {
    const auto record = skipped_.find(offset);
    const bool is_skipped = record != skipped_.end() && record->second.bytes == bytes &&
                            (!record->second.is_constant || map_file(offset, to, bytes));
    return is_skipped ? bytes : file_.read(offset, to, bytes, what);
  }

 private:
  struct Record {
    std::size_t bytes = 0;
    bool is_constant = false;
  };

  // TorchScript merges graph constants that compare equal, so a frozen model's weights cannot all be zeros. The
  // file's pages around the record tell them apart, and are read only as far as the first difference.
  bool map_file(std::uint64_t offset, void* to, std::size_t bytes) const {
    const auto page = static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE));
    const int descriptor = open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) return false;
    const void* mapped =
        mmap(to, bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, descriptor, static_cast<off_t>(offset / page * page));
    close(descriptor);
    return mapped != MAP_FAILED;
  }

  std::string path_;
  caffe2::serialize::FileAdapter file_;
  std::unordered_map<std::uint64_t, Record> skipped_;
};

}  // namespace

torch::jit::Module load_without_weights(const std::filesystem::path& file) {
  auto reader = std::make_shared<SkippingReader>(file.string());
  const ReservingScope reserving;
  return torch::jit::load(std::move(reader), c10::kCPU);
}

}  // namespace memcast
