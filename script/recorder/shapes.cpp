#include "script/recorder/shapes.h"

#include <ATen/functorch/BatchedTensorImpl.h>
#include <ATen/functorch/TensorWrapper.h>

#include "script/recorder/journal.h"
#include "support/torch/values.h"

namespace memcast {
namespace {

/// With the dimensions that `vmap` hides.
const at::Tensor& unwrapped(const at::Tensor& tensor) {
  if (const auto* batched = at::functorch::maybeGetBatchedImpl(tensor)) return unwrapped(batched->value());
  if (const auto* wrapper = at::functorch::maybeGetTensorWrapper(tensor)) return unwrapped(wrapper->value());
  return tensor;  // NOLINT(bugprone-return-const-ref-from-parameter): a copy would count as an owner of the storage.
}

/// Visits each dense tensor on the GPU, unwrapped, with its storage.
void for_each_storage(std::span<const c10::IValue> values, const auto& visit) {
  for (const c10::IValue& value : values) {
    for_each_tensor(value, [&](const at::Tensor& tensor) {
      if (const auto storage = storage_within(tensor); storage && !tensor.is_nested())
        visit(unwrapped(tensor), *storage);
    });
  }
}

std::int64_t dtype_text(const at::Tensor& tensor) {
  return journal().log.text(c10::getDtypeNames(tensor.scalar_type()).first);
}

/// PyTorch moves whole storages as rows of bytes, which tells nothing of what they hold.
bool tells_shape(const at::Tensor& tensor) { return tensor.scalar_type() != at::kByte || tensor.dim() > 1; }

}  // namespace

std::optional<std::int64_t> storage_within(const at::Tensor& tensor) {
  return journal().storage_of(*unwrapped(tensor).unsafeGetTensorImpl());
}

void log_results(std::span<const c10::IValue> results) {
  for_each_storage(results, [](const at::Tensor& tensor, std::int64_t storage) {
    journal().log.write(Entry::kResult, {storage, dtype_text(tensor)}, tensor.sizes());
    journal().unknowns[storage].has_shape |= tells_shape(tensor);
  });
}

void log_new_shapes(std::span<const c10::IValue> values, bool with_stack) {
  std::vector<std::pair<const at::Tensor*, std::int64_t>> found;
  std::unique_lock lock(journal().mutex);
  for_each_storage(values, [&](const at::Tensor& tensor, std::int64_t storage) {
    if (tells_shape(tensor) && !std::exchange(journal().unknowns[storage].has_shape, true))
      found.emplace_back(&tensor, storage);
  });
  if (found.empty()) return;
  lock.unlock();
  const std::int64_t stack = with_stack ? journal().stack() : -1;
  lock.lock();
  for (const auto& [tensor, storage] : found) {
    const auto whole = static_cast<std::int64_t>(tensor->storage().nbytes() / tensor->itemsize());
    const bool is_part = 2 * tensor->numel() <= whole || tensor->numel() > whole;
    journal().log.write(Entry::kShape, {storage, stack, dtype_text(*tensor)},
                        is_part ? at::IntArrayRef(whole) : tensor->sizes());
  }
}

}  // namespace memcast
