#pragma once

#include <optional>

#include "hardware/cards.h"

namespace memcast {

/// How much of a card a job may take.
struct Room {
  std::optional<Bytes> usable;  ///< By the allocator. By default the card, less its context and the allowances.
  double headroom = 0;          ///< The share of the card, or of that, to leave free.
  Bytes most = kMostBytes;      ///< What the job's own memory fraction allows.
  std::optional<Bytes> nccl;    ///< What NCCL takes outside the allocator. By default the recording's allowance.

  [[nodiscard]] Bytes memory(const Card& card) const { return usable.value_or(card.total); }
  [[nodiscard]] Bytes headroom_bytes(const Card& card) const {
    return static_cast<Bytes>(headroom * static_cast<double>(memory(card)));
  }
};

}  // namespace memcast
