#include "ir/archive/weightless_load.h"

#include <ATen/ops/empty.h>
#include <c10/core/CPUAllocator.h>
#include <caffe2/serialize/inline_container.h>
#include <sys/mman.h>
#include <torch/csrc/jit/serialization/import.h>
#include <torch/csrc/jit/serialization/import_read.h>

#include <cstdint>
#include <memory>
#include <new>
#include <string>
#include <unordered_map>

namespace memcast {
namespace {

/// Gives large requests address space alone. The mapping is shared, since a private one counts against `ulimit -d`.
class ReservingAllocator final : public c10::Allocator {
 public:
  static inline void* latest = nullptr;  ///< LibTorch reads a record straight after it has allocated its storage.
  static inline void* latest_of_any_size = nullptr;

  c10::DataPtr allocate(std::size_t bytes) override {
    c10::DataPtr data = bytes <= kLargestReadTensor ? c10::GetDefaultCPUAllocator()->allocate(bytes) : reserve(bytes);
    latest_of_any_size = data.get();
    return data;
  }

  static bool has_reserved(const c10::DataPtr& data) { return data.get_deleter() == unmap; }

  static c10::DataPtr reserve(std::size_t bytes) {
    void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) throw std::bad_alloc();
    latest = start;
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
    if (latest == mapping->start) latest = nullptr;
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
  explicit SkippingReader(std::shared_ptr<Archive> archive) : archive_(std::move(archive)) {
    for (const Archive::Record& record : archive_->records()) {
      if (record.is_tensor()) by_offset_[record.offset] = record;
    }
  }

  [[nodiscard]] std::size_t size() const override { return archive_->size(); }

  std::size_t read(std::uint64_t offset, void* to, std::size_t bytes, const char* what) const override {
    const auto found = by_offset_.find(offset);
    if (found != by_offset_.end() && found->second.entry.is_compressed) {
      by_address_[ReservingAllocator::latest_of_any_size] = found->second;
    } else if (found != by_offset_.end() && found->second.bytes == bytes) {
      const Archive::Record& record = by_address_[to] = found->second;
      if (to == ReservingAllocator::latest && (!record.is_constant() || archive_->disguise(record, to))) return bytes;
    }
    return archive_->read(offset, to, bytes, what);
  }

  [[nodiscard]] const auto& by_address() const { return by_address_; }

 private:
  std::shared_ptr<Archive> archive_;
  std::unordered_map<std::uint64_t, Archive::Record> by_offset_;
  mutable std::unordered_map<const void*, Archive::Record> by_address_;
};

}  // namespace

WeightlessModule load_without_weights(const std::shared_ptr<Archive>& archive) {
  const auto reader = std::make_shared<SkippingReader>(archive);
  const ReservingScope reserving;
  const torch::jit::Module root = torch::jit::load(reader, c10::kCPU);
  return {root, reader->by_address()};
}

at::Tensor reserve_bytes(std::size_t count) {
  at::Tensor bytes = at::empty({0}, at::kByte);
  if (count > 0) bytes.set_(c10::Storage({}, count, ReservingAllocator::reserve(count)));
  return bytes;
}

bool has_values(const at::Tensor& tensor) { return !ReservingAllocator::has_reserved(tensor.storage().data_ptr()); }

bool may_hold_sizes(c10::ScalarType dtype, std::int64_t dimensions) {
  // Four-bit weights come packed in matrices of int32.
  return dtype == c10::kLong || dtype == c10::kBool || (dtype == c10::kInt && dimensions <= 1);
}

bool may_be_weight(c10::ScalarType dtype, std::int64_t dimensions, std::size_t bytes) {
  return bytes >= kStampBytes && !may_hold_sizes(dtype, dimensions);
}

std::vector<c10::IValue> load_example_inputs(const std::shared_ptr<Archive>& archive, const std::string& method) try {
  caffe2::serialize::PyTorchStreamReader zip(std::make_shared<SkippingReader>(archive));
  if (!zip.hasRecord("traced_inputs.pkl")) return {};
  const ReservingScope reserving;
  const c10::impl::GenericDict by_method =
      torch::jit::readArchiveAndTensors("traced_inputs", "", "", std::nullopt, std::nullopt, c10::kCPU, zip)
          .toGenericDict();
  return by_method.contains(method) ? by_method.at(method).toList().vec() : std::vector<c10::IValue>();
} catch (const c10::Error&) {
  return {};  // They are a convenience, and PyTorch runs the file without them.
}

}  // namespace memcast
