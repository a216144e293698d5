#include "ir/exported/strip.h"

#include <set>

#include "ir/archive/private_paths.h"
#include "ir/archive/sparse_archive.h"
#include "ir/archive/weightless_load.h"
#include "ir/exported/weights.h"

namespace memcast::exported {
namespace {

using caffe2::serialize::PyTorchStreamReader;

constexpr int kDeepestDocument = 256;

bool is_program(std::string_view name) { return name.starts_with("models/") && name.ends_with(".json"); }

/// Users and passes may note anything on a node.
void clean_metadata(Document& value, int depth) {
  TORCH_CHECK(depth < kDeepestDocument, "its program is nested too deep");
  if (!value.is_structured()) return;
  for (Document& item : value) clean_metadata(item, depth + 1);
  const auto metadata = value.find("metadata");
  if (metadata == value.end() || !metadata->is_object() || !(value.contains("target") || value.contains("graph")))
    return;
  Document kept = Document::object();
  if (metadata->contains("nn_module_stack")) kept["nn_module_stack"] = metadata->at("nn_module_stack");
  if (metadata->contains("stack_trace")) {
    kept["stack_trace"] = without_folders(metadata->at("stack_trace").get<std::string>());
  }
  *metadata = std::move(kept);
}

/// The records of the constants and buffers that may hold sizes.
void list_values_in_use(PyTorchStreamReader& zip, const std::string& record, const Document& program,
                        std::set<std::string>& in_use) {
  std::set<std::string> constants;
  for (const Document& spec : list_at(program.at("graph_module").at("signature"), "input_specs")) {
    if (spec.contains("tensor_constant"))
      constants.insert(spec.at("tensor_constant").at("tensor_constant_name").get<std::string>());
  }
  for (const auto& [name, payload] : read_payloads(zip, std::filesystem::path(record).stem())) {
    const Document& entry = payload.entry;
    if (entry.at("use_pickle").get<bool>() || entry.at("is_param").get<bool>()) continue;
    const Document& meta = entry.at("tensor_meta");
    const c10::ScalarType dtype = dtype_from(meta.at("dtype"));
    const std::int64_t dimensions = std::ssize(list_at(meta, "sizes"));
    std::size_t bytes = c10::elementSize(dtype);
    for (const Document& size : list_at(meta, "sizes")) bytes *= static_cast<std::size_t>(example_size(size));
    const bool is_small_constant = constants.contains(name) && !may_be_weight(dtype, dimensions, bytes);
    if (is_small_constant || may_hold_sizes(dtype, dimensions)) in_use.insert(payload.record);
  }
}

}  // namespace

SparseFile strip(const std::shared_ptr<Archive>& archive) {
  PyTorchStreamReader zip(archive);
  SparseArchiveWriter copy;
  std::set<std::string> in_use{"archive_format", "archive_version", ".data/version", "byteorder"};
  for (const Archive::Record& record : archive->records()) {
    if (!is_program(record.name)) continue;
    Document program = read_document(zip, record.name);
    list_values_in_use(zip, record.name, program, in_use);
    clean_metadata(program, 0);
    copy.add(record.name, program.dump(-1, ' ', false, Document::error_handler_t::replace), true);
  }
  for (const Archive::Record& record : archive->records()) {
    const bool is_of_weights = record.name.starts_with("data/weights/") || record.name.starts_with("data/constants/");
    const bool is_table = is_of_weights && record.name.ends_with("_config.json");
    if (is_table || (in_use.contains(record.name) && record.bytes <= kLargestReadTensor)) {
      copy.add(record.name, read_record(zip, record.name), is_table);
    } else if (is_of_weights && record.is_tensor()) {
      copy.add_hole(record.name, record.bytes);
    }
  }
  return copy.finish();
}

}  // namespace memcast::exported
