// Kernels on the null GPU compute nothing. This layer wraps each of them, so that the ids, masks, flags and lengths
// that a script reads are true, and the rest is made up safely. See docs/reference/scripts.md.
#pragma once

#include <ATen/core/function_schema.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "null_gpu/taps.h"

namespace memcast {

struct ValueListeners {
  void (*on_foreign_kernel)() = nullptr;  ///< It may have written any tensor that it was given.
  void (*on_recurrent_layer)() = nullptr;
  void (*on_fourier_transform)() = nullptr;
  bool (*is_in_own_operator)() = nullptr;  ///< These two are about the outermost operator, which no kernel sees.
  bool (*is_copying_for_list)() = nullptr;
  void (*on_product)(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments) = nullptr;
};

void start_value_layer(null_gpu::Taps& taps, const ValueListeners& listeners);

/// For the operators that a library has added since the last call.
void wrap_new_kernels();

}  // namespace memcast
