#include "ir/torchscript/strip.h"

#include <fmt/format.h>
#include <torch/csrc/jit/api/function_impl.h>
#include <torch/csrc/jit/serialization/pickle.h>

#include <map>
#include <set>

#include "ir/archive/private_paths.h"
#include "ir/archive/sparse_archive.h"
#include "ir/archive/weightless_load.h"
#include "ir/graph/module_tree.h"
#include "ir/graph/nodes.h"
#include "ir/program/provenance.h"

namespace memcast::torchscript {
namespace {

bool holds_weights(const at::Tensor& tensor) {
  return tensor.layout() == c10::kStrided && may_be_weight(tensor.scalar_type(), tensor.dim(), tensor.nbytes());
}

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

/// Debug records are tuples of text and numbers, which share their parts.
c10::IValue without_private_paths(const c10::IValue& value, std::map<const void*, c10::IValue>& done) {
  if (value.isString()) return without_folders(value.toStringRef());
  if (!value.isTuple()) return value;
  if (const auto known = done.find(value.internalToPointer()); known != done.end()) return known->second;
  std::vector<c10::IValue> items = value.toTupleRef().elements().vec();
  for (c10::IValue& item : items) item = without_private_paths(item, done);
  return done[value.internalToPointer()] = c10::ivalue::Tuple::create(std::move(items));
}

std::string clean_debug_record(const std::string& pickle) {
  std::map<const void*, c10::IValue> done;
  const std::vector<char> cleaned =
      torch::jit::pickle(without_private_paths(torch::jit::unpickle(pickle.data(), pickle.size()), done));
  return {cleaned.begin(), cleaned.end()};
}

bool describes_model(const std::string& name) {
  static const std::set<std::string> kRecords{"data.pkl", "constants.pkl", "traced_inputs.pkl",
                                              "version",  ".data/version", "byteorder"};
  return kRecords.contains(name) ||
         (name.starts_with("code/") && (name.ends_with(".py") || name.ends_with(".debug_pkl")));
}

/// Calls `visit` with each attribute that is no module, and with whether it holds what an estimate takes as data.
template <class Visit>
void for_each_attribute(const torch::jit::Module& root, const Visit& visit) {
  for (const TreeModule& module : list_modules(root._ivalue())) {
    const c10::ClassTypePtr type = module.object->type();
    for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
      const c10::IValue& value = module.object->getSlot(slot);
      const bool is_weight =
          type->is_parameter(slot) || (type->is_buffer(slot) && value.isTensor() &&
                                       !may_hold_sizes(value.toTensor().scalar_type(), value.toTensor().dim()));
      if (!value.isModule()) visit(value, is_weight);
    }
  }
}

/// In TorchScript only the loaded module tells which small records hold sizes and indices. All others go.
class Stripper {
 public:
  explicit Stripper(const std::shared_ptr<Archive>& archive)
      : archive_(archive), loaded_(load_without_weights(archive)), constants_(list_constants(loaded_.root)) {
    for_each_attribute(loaded_.root, [&](const c10::IValue& value, bool is_weight) {
      for_each_tensor(value, [&](const at::Tensor& tensor) { note(tensor, is_weight || holds_weights(tensor)); });
    });
    for (const at::Tensor& constant : constants_) note(constant, holds_weights(constant));
    // TorchScript would merge constants that are all zeros. See Archive::disguise.
    for (std::size_t number = 1; const at::Tensor& constant : constants_) {
      const Archive::Record* record = record_of(constant);
      if (record == nullptr) continue;
      stamps_[record->name].try_emplace(static_cast<std::uint64_t>(constant.storage_offset()) * constant.itemsize(),
                                        stamp(number++, constant));
    }
  }

  [[nodiscard]] const torch::jit::Module& root() const { return loaded_.root; }
  [[nodiscard]] const std::vector<at::Tensor>& constants() const { return constants_; }

  SparseFile strip() {
    caffe2::serialize::PyTorchStreamReader zip(archive_);
    SparseArchiveWriter copy;
    for (const Archive::Record& record : archive_->records()) {
      const std::string& name = record.name;
      if (record.is_tensor() && (!is_needed_[name] || record.bytes > kLargestReadTensor)) {
        copy.add_hole(name, record.bytes, stamps_[name]);
      } else if (record.is_tensor() || describes_model(name)) {
        const std::string contents = read_record(zip, name);
        copy.add(name, name.ends_with(".debug_pkl") ? clean_debug_record(contents) : contents,
                 name.starts_with("code/"));
      }
    }
    return copy.finish();
  }

 private:
  [[nodiscard]] const Archive::Record* record_of(const at::Tensor& tensor) const {
    const auto found = loaded_.records.find(tensor.has_storage() ? tensor.storage().data() : nullptr);
    return found != loaded_.records.end() && tensor.numel() > 0 ? &found->second : nullptr;
  }

  void note(const at::Tensor& tensor, bool is_weight) {
    const Archive::Record* record = record_of(tensor);
    if (record == nullptr) return;
    bool& is_needed = is_needed_.try_emplace(record->name, true).first->second;
    is_needed = is_needed && !is_weight && !tensor.is_quantized();
  }

  std::shared_ptr<Archive> archive_;
  WeightlessModule loaded_;
  std::vector<at::Tensor> constants_;
  std::map<std::string, bool> is_needed_;  ///< By record.
  std::map<std::string, SparseArchiveWriter::Stamps> stamps_;
};

/// All that an estimate can learn from the attributes. `__setstate__` may have made them from values that are gone.
std::string describe_attributes(const torch::jit::Module& root) {
  std::string text;
  for_each_attribute(root, [&](const c10::IValue& value, bool is_weight) {
    if (value.isScalar() || value.isIntList() || value.isDoubleList()) text += c10::str(value, ';');
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (tensor.layout() != c10::kStrided || tensor.is_nested()) return;
      text += c10::str(tensor.sizes());
      if (is_weight || !may_hold_sizes(tensor.scalar_type(), tensor.dim()) || !has_values(tensor)) return;
      const at::Tensor dense = tensor.contiguous();
      text.append(static_cast<const char*>(dense.const_data_ptr()), dense.nbytes());
    });
  });
  return text;
}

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

SparseFile strip(const std::shared_ptr<Archive>& archive, const Limits& limits) {
  Stripper stripper(archive);
  SparseFile stripped = stripper.strip();
  const std::filesystem::path& file = archive->file();
  const WeightlessModule copy = load_without_weights(Archive::open(file, stripped, limits));
  if (describe_attributes(copy.root) != describe_attributes(stripper.root())) {
    throw CannotTell(fmt::format("{} makes its attributes from values that a stripped copy would lack", file.string()),
                     "Use the whole file, or export it without __setstate__.");
  }
  if (count_unequal(list_constants(copy.root)) != count_unequal(stripper.constants())) {
    throw CannotTell(fmt::format("without their values, two constants of {} would count as one", file.string()),
                     "Use the whole file, or export it unfrozen.");
  }
  return stripped;
}

}  // namespace memcast::torchscript
