#include "ir/strip.h"

#include <fmt/format.h>
#include <torch/csrc/jit/api/function_impl.h>

#include <map>

#include "ir/exported/reader.h"
#include "ir/module_tree.h"
#include "ir/nodes.h"
#include "ir/program.h"
#include "ir/weightless_load.h"

namespace memcast {
namespace {

// A constant below this size has no room for a stamp, and is kept.
constexpr std::size_t kStampBytes = 32;

std::vector<at::Tensor> list_constants(const torch::jit::Module& root) {
  std::vector<at::Tensor> constants;
  for (torch::jit::Function* function : root._ivalue()->compilation_unit()->get_functions()) {
    if (!function->isGraphFunction()) continue;
    for_each_constant(*torch::jit::toGraphFunction(*function).graph(),
                      [&](const at::Tensor& tensor) { constants.push_back(tensor); });
  }
  return constants;
}

/// Bytes for the start of a constant that no other has. Zeros and ones also tell tensors of bools apart.
std::string stamp(std::size_t number, const at::Tensor& constant) {
  const bool has_room = constant.is_non_overlapping_and_dense() && constant.nbytes() >= kStampBytes;
  const unsigned bits_per_byte = has_room ? 1 : 8;
  std::string bytes(has_room ? kStampBytes : constant.itemsize(), '\0');
  for (char& byte : bytes) {
    byte = static_cast<char>(number & ((1U << bits_per_byte) - 1));
    number >>= bits_per_byte;
  }
  return bytes;
}

using Holes = std::map<std::uint64_t, std::size_t>;  ///< Their lengths, by offset.

/// The records whose values no estimate uses.
Holes sure_holes(const Archive& archive) {
  Holes holes;
  for (const Archive::TensorRecord& record : archive.tensor_records()) {
    if (record.bytes > kLargestReadTensor || record.is_spare) holes[record.offset] = record.bytes;
  }
  return holes;
}

SparseFile copy_around(const Archive& archive, const Holes& holes) {
  SparseFile copy{.size = archive.size()};
  std::uint64_t next = 0;
  const auto keep_until = [&](std::uint64_t end) {
    std::string& bytes = copy.extents[next] = std::string(end - next, '\0');
    archive.read(next, bytes.data(), bytes.size(), "");
  };
  for (const auto& [offset, bytes] : holes) {
    if (bytes == 0) continue;
    keep_until(offset);
    next = offset + bytes;
  }
  keep_until(archive.size());
  return copy;
}

/// In TorchScript only the loaded module tells which small records are weights.
class Stripper {
 public:
  explicit Stripper(const std::shared_ptr<Archive>& archive)
      : archive_(archive),
        loaded_(load_without_weights(archive)),
        constants_(list_constants(loaded_.root)),
        holes_(sure_holes(*archive)) {
    // Small tensors can hold sizes and indices, so only those that are weights go.
    for (const TreeModule& module : list_modules(loaded_.root._ivalue())) {
      for (const SlotKind kind : {SlotKind::kParameter, SlotKind::kBuffer}) {
        for (const std::size_t slot : tensor_slots(*module.object, kind)) {
          cut_out(module.object->getSlot(slot).toTensor());
        }
      }
    }
    if (!is_frozen(loaded_.root)) return;
    for (const at::Tensor& weight : constants_) {
      if (weight.nbytes() >= kStampBytes) cut_out(weight);
    }
  }

  [[nodiscard]] const std::vector<at::Tensor>& constants() const { return constants_; }

  [[nodiscard]] SparseFile strip() const {
    SparseFile stripped = copy_around(*archive_, holes_);
    for (const at::Tensor& constant : constants_) add_stamp(stripped, constant);
    return stripped;
  }

 private:
  [[nodiscard]] const Archive::TensorRecord* record_of(const at::Tensor& tensor) const {
    const auto found = loaded_.records.find(tensor.has_storage() ? tensor.storage().data() : nullptr);
    return found != loaded_.records.end() && tensor.numel() > 0 ? &found->second : nullptr;
  }

  void cut_out(const at::Tensor& tensor) {
    const Archive::TensorRecord* record = record_of(tensor);
    if (record != nullptr && tensor.is_floating_point()) holes_[record->offset] = record->bytes;
    if (record == nullptr && tensor.has_storage() && tensor.storage().nbytes() > kLargestReadTensor &&
        !has_setstate()) {
      throw BadInput(fmt::format("the weights in {} are compressed, and cannot be cut out", archive_->file().string()),
                     "Load it in PyTorch, and save it again with torch.jit.save.");
    }
  }

  [[nodiscard]] bool has_setstate() const {
    return std::ranges::any_of(list_modules(loaded_.root._ivalue()), [](const TreeModule& module) {
      return module.object->type()->findMethod("__setstate__") != nullptr;
    });
  }

  /// TorchScript would merge constants that are all zeros. See Archive::disguise.
  void add_stamp(SparseFile& stripped, const at::Tensor& constant) const {
    const Archive::TensorRecord* record = record_of(constant);
    if (record == nullptr || !holes_.contains(record->offset)) return;
    const std::uint64_t offset =
        record->offset + (static_cast<std::uint64_t>(constant.storage_offset()) * constant.itemsize());
    const std::string bytes = stamp(stripped.extents.size(), constant);
    const auto after = stripped.extents.upper_bound(offset);
    const bool is_free = std::prev(after)->first + std::prev(after)->second.size() <= offset &&
                         after != stripped.extents.end() && offset + bytes.size() <= after->first;
    if (is_free) stripped.extents[offset] = bytes;
  }

  std::shared_ptr<Archive> archive_;
  WeightlessModule loaded_;
  std::vector<at::Tensor> constants_;
  Holes holes_;
};

/// How many constants are left once those that compare equal have been merged, as inlining does.
std::size_t count_unequal(const std::vector<at::Tensor>& constants) {
  std::vector<at::Tensor> unequal;
  for (const at::Tensor& constant : constants) {
    const auto is_same = [&](const at::Tensor& other) {
      return other.is_same(constant) || (other.options().type_equal(constant.options()) && other.equal(constant));
    };
    if (std::ranges::none_of(unequal, is_same)) unequal.push_back(constant);
  }
  return unequal.size();
}

}  // namespace

std::string strip_model(const std::filesystem::path& file, const Limits& limits) {
  std::string bytes;
  load_confined(file, limits, [&] {
    const std::shared_ptr<Archive> archive = Archive::open(file, limits);
    if (archive->is_exported()) {
      exported::read_program(archive, {});  // What cannot be estimated is not worth committing.
      bytes = serialize(copy_around(*archive, sure_holes(*archive)));
      return;
    }
    const Stripper stripper(archive);
    bytes = serialize(stripper.strip());
    const WeightlessModule copy =
        load_without_weights(Archive::open(file, parse_sparse_file(bytes, "the copy"), limits));
    if (count_unequal(list_constants(copy.root)) != count_unequal(stripper.constants())) {
      throw CannotTell(fmt::format("without their values, two constants of {} would count as one", file.string()),
                       "Use the whole file, or export it unfrozen.");
    }
  });
  return bytes;
}

}  // namespace memcast
