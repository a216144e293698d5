#pragma once

#include "analysis/room.h"
#include "hardware/cards.h"
#include "job/workload.h"

namespace memcast {

/// A workload, and the card that it is estimated for.
struct Job : Workload {
  Card card = find_card(kDefaultCard);
  double headroom = 0;               ///< The share of the card, or of the usable memory that was given, to leave free.
  std::optional<std::string> cudnn;  ///< Its version, as `9.15.1`. By default that of the linked PyTorch.

  std::int64_t requests = 1;  ///< Of the full length, that a server must hold at once for a search to take it.

  bool is_allocator_inherited = false;  ///< From the environment.
  [[nodiscard]] Room room() const {
    return {.usable = usable_memory, .headroom = headroom, .nccl = script.nccl_memory};
  }
  [[nodiscard]] Bytes memory() const { return room().memory(card); }
  [[nodiscard]] Bytes headroom_bytes() const { return room().headroom_bytes(card); }
};

}  // namespace memcast
