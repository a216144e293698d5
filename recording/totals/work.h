// What one card does in one step, counted. The recorder writes it too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <set>

namespace memcast {

struct Work {
  /// The first four are the multiplications and additions of products, convolutions and attention, by precision.
  enum Count : std::uint8_t {
    kInFloat32,
    kInTensorFloat,
    kInHalf,
    kInBytes,
    kInForward,   ///< Those of all four that are not in a backward pass. They grow with the data, whatever the layout.
    kSentWithin,  ///< Bytes to cards of the same machine.
    kSentBetween,
    kAwaitedWithin,  ///< The part of those two that the arithmetic waits for.
    kAwaitedBetween,
    kBackwardPasses,
  };

  using Counts = std::array<double, kBackwardPasses + 1>;

  Counts counts{};
  std::set<int> neighbours;  ///< The ranks that it sends to or receives from one by one, as in a pipeline.

  [[nodiscard]] double arithmetic() const {
    return counts[kInFloat32] + counts[kInTensorFloat] + counts[kInHalf] + counts[kInBytes];
  }
};

}  // namespace memcast
