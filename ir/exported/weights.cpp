#include "ir/exported/weights.h"

#include <ATen/EmptyTensor.h>
#include <ATen/ops/empty.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/archive/weightless_load.h"

namespace memcast::exported {

Document read_document(caffe2::serialize::PyTorchStreamReader& zip, const std::string& record) {
  const auto [bytes, count] = zip.getRecord(record);
  return Document::parse(std::string_view(static_cast<const char*>(bytes.get()), count));
}

std::map<std::string, Payload> read_payloads(caffe2::serialize::PyTorchStreamReader& zip, const std::string& model) {
  std::map<std::string, Payload> payloads;
  for (const char* kind : {"weights", "constants"}) {
    const std::string record = fmt::format("data/{0}/{1}_{0}_config.json", kind, model);
    if (!zip.hasRecord(record)) continue;  // PyTorch 2.8 pickles them all in one.
    Document config = read_document(zip, record);
    for (auto& [name, entry] : config.at("config").get_ref<Document::object_t&>()) {
      payloads[name] = {fmt::format("data/{}/{}", kind, entry.at("path_name").get<std::string>()), std::move(entry)};
    }
  }
  return payloads;
}

Weights::Weights(caffe2::serialize::PyTorchStreamReader& zip, const std::string& model, bool read_values)
    : zip_(zip), read_values_(read_values), payloads_(read_payloads(zip, model)) {}

at::Tensor Weights::load(const std::string& name, const Document& example) {
  const auto found = payloads_.find(name);
  if (found == payloads_.end()) return make(example, "");
  const auto& [record, entry] = found->second;
  if (entry.at("use_pickle").get<bool>()) refuse_unsupported(fmt::format("a tensor subclass, {}", name));
  const Document& meta = entry.at("tensor_meta");
  TORCH_CHECK(zip_.hasRecord(record), "the bytes of ", name, " are missing");
  if (zip_.getRecordSize(record) == 0) return make(meta, "");

  at::Tensor& tensor =
      loaded_[fmt::format("{} {} {} {}", record, example_size(meta.at("storage_offset")),
                          example_sizes(list_at(meta, "sizes")), example_sizes(list_at(meta, "strides")))];
  if (!tensor.defined()) tensor = make(meta, record);
  return tensor;
}

at::Tensor Weights::make(const Document& meta, const std::string& record) {
  const std::vector<std::int64_t> sizes = example_sizes(list_at(meta, "sizes"));
  const std::vector<std::int64_t> strides = example_sizes(list_at(meta, "strides"));
  const at::TensorOptions options = at::dtype(dtype_from(meta.at("dtype"))).layout(layout_from(meta.at("layout")));
  const auto is_negative = [](std::int64_t number) { return number < 0; };
  TORCH_CHECK(std::ranges::none_of(sizes, is_negative) && std::ranges::none_of(strides, is_negative),
              "a weight has a negative size");

  const std::size_t saved = record.empty() ? 0 : zip_.getRecordSize(record);
  const std::size_t needed = at::detail::computeStorageNbytes(sizes, strides, options.dtype().itemsize());
  lacks_values_ = lacks_values_ || (saved == 0 && needed > 0);
  const bool is_read = saved > 0 && (read_values_ || saved <= kLargestReadTensor);
  const at::Tensor bytes =
      is_read ? at::empty({static_cast<std::int64_t>(saved)}, at::kByte) : reserve_bytes(saved > 0 ? saved : needed);
  if (is_read) zip_.getRecord(record, bytes.data_ptr(), saved);
  const at::Tensor tensor = bytes.view(options.dtype().toScalarType())
                                .as_strided(sizes, strides, saved > 0 ? example_size(meta.at("storage_offset")) : 0);
  return tensor.detach().set_requires_grad(meta.at("requires_grad").get<bool>());
}

}  // namespace memcast::exported
