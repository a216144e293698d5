// How a server such as vLLM has sized its key-value cache.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>

#include "support/bytes.h"
#include "support/named.h"

namespace memcast {

/// Bytes are those of one card.
struct Serving {
  std::string engine;  ///< With its version.
  std::int64_t cards = 1;
  std::int64_t length = 0;           ///< The most tokens of one request.
  std::int64_t length_of_model = 0;  ///< The most that the model takes.
  std::int64_t most_sequences = 0;   ///< That it runs at once, whatever the cache holds.
  std::int64_t kv_tokens = 0;        ///< None if it would not start.
  std::optional<std::string> refusal;
  std::optional<std::int64_t> longest_length;  ///< With which it would start, if it refuses.
  Bytes weights = 0;
  Bytes activations = 0;
  Bytes graphs = 0;
  Bytes outside = 0;  ///< The CUDA context, and NCCL.
  Bytes cache = 0;

  /// How many requests of the full length the cache holds.
  [[nodiscard]] double max_concurrency() const {
    return static_cast<double>(kv_tokens) / static_cast<double>(std::max<std::int64_t>(length, 1));
  }

  bool operator==(const Serving&) const = default;
};

inline constexpr auto kServingParts = std::to_array<Named<Bytes Serving::*>>({
    {"weights", &Serving::weights},
    {"activations", &Serving::activations},
    {"graphs", &Serving::graphs},
    {"outside", &Serving::outside},
    {"cache", &Serving::cache},
});

}  // namespace memcast
