// Kernels on the null GPU compute nothing. This layer wraps each of them, so that the ids, masks, flags and lengths
// that a script reads are true, and the rest is made up safely. See docs/reference/scripts.md.
#pragma once

#include <cstdint>
#include <string_view>

#include "null_gpu/taps.h"
#include "support/bytes.h"

namespace memcast {

/// What became of a value that is not true.
enum class MadeUpUse : std::uint8_t {
  kFlag,
  kNumber,        ///< Or a tensor of them, on the host.
  kRankedNumber,  ///< One that follows from a ranking.
  kLargestSize,
  kRoutedSize,  ///< One of several that share out a ranking's rows.
  kOtherSize,
};

struct ValueListeners {
  /// Outside any lock. For a flag, it may give the answer: 0 or 1. Otherwise it gives -1.
  int (*on_made_up)(MadeUpUse use, std::int64_t ranking) = nullptr;
  void (*on_convolution)(Bytes input, Bytes output) = nullptr;  ///< After its kernel.
  void (*on_recurrent_layer)() = nullptr;
  void (*on_fourier_transform)() = nullptr;
};

void start_value_layer(null_gpu::Taps& taps, const ValueListeners& listeners);

/// For the operators that a library has added since the last call.
void wrap_new_kernels();

/// Whether this thread is in the kernel of a convolution.
bool is_convolving();

}  // namespace memcast
