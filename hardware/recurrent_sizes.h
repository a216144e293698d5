// Only cuDNN knows the sizes of a recurrent layer's reserve and workspace. docs/reference/values.md explains this
// formula.
#pragma once

#include "support/bytes.h"

namespace memcast {

enum class RecurrentCell : std::uint8_t { kRelu, kTanh, kLstm, kGru };  // In cuDNN's order.

inline constexpr Bytes kCudnnDropoutState = 2 * kMiB;

/// A stack of layers over one batch of sequences.
struct RecurrentLayers {
  RecurrentCell cell = RecurrentCell::kRelu;
  std::int64_t count = 0;
  Bytes state_bytes = 0;  ///< Of one layer's hidden states, over all time steps and directions.

  [[nodiscard]] std::int64_t gates() const {
    if (cell == RecurrentCell::kLstm) return 4;
    return cell == RecurrentCell::kGru ? 3 : 1;
  }

  /// An LSTM keeps its gates and its cell, and a GRU both halves of each gate. Inner layers keep their output too.
  [[nodiscard]] Bytes reserve(bool has_dropout) const {
    const std::int64_t kept = cell == RecurrentCell::kLstm ? 5 : 2 * gates();
    return ((kept * count) + ((count - 1) * (has_dropout ? 2 : 1))) * state_bytes;
  }

  [[nodiscard]] Bytes workspace(Bytes weights) const { return weights + ((gates() + 1) * count * state_bytes); }
};

}  // namespace memcast
