// Logs what the storages hold. The allocator knows only their sizes.
#pragma once

#include <ATen/core/ivalue.h>

#include <optional>
#include <span>

namespace memcast {

/// Also of a tensor that `vmap` or `grad` has wrapped. The journal must be locked, as for the next.
std::optional<std::int64_t> storage_within(const at::Tensor& tensor);

/// Of an outermost operator.
void log_results(std::span<const c10::IValue> results);

/// For those tensors whose storages have no shape yet. The journal must not be locked.
void log_new_shapes(std::span<const c10::IValue> values, bool with_stack);

}  // namespace memcast
