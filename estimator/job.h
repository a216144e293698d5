#pragma once

#include "estimator/cards.h"
#include "step/workload.h"

namespace memcast {

/// A workload, and the card that it is estimated for.
struct Job : Workload {
  Card card = find_card(kDefaultCard);
  double headroom = 0;               ///< The share of the card, or of the usable memory that was given, to leave free.
  std::optional<std::string> cudnn;  ///< Its version, as `9.15.1`. By default that of the linked PyTorch.

  [[nodiscard]] Bytes memory() const { return usable_memory.value_or(card.total); }
  [[nodiscard]] Bytes headroom_bytes() const { return static_cast<Bytes>(headroom * static_cast<double>(memory())); }
};

}  // namespace memcast
