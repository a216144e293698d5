// What a card gives to others than PyTorch while vLLM starts. docs/serving.md has the logs that the figures rest on.
#pragma once

#include <optional>

#include "hardware/cards.h"

namespace memcast {

/// vLLM charges to its share of the card only what is taken after its first look at the free memory.
struct ServingAllowances {
  Bytes context = 0;
  Bytes kernels = 0;  ///< They are loaded after that look.
  Bytes nccl = 0;     ///< This and the next are for several cards.
  Bytes late_nccl = 0;
  Bytes graph = 0;  ///< The driver's part of each CUDA graph.
};

inline ServingAllowances serving_allowances(const Card& card, std::optional<Bytes> usable,
                                            std::optional<Bytes> stated_nccl) {
  constexpr int kHopper = 90;
  const Bytes kernels = std::min(card.capability >= kHopper ? 304 * kMiB : 56 * kMiB, card.context);
  // NCCL opens far more channels over NVLink, which the cards for data centres have.
  const bool has_nvlink = card.capability % 10 == 0 && card.capability < 120;
  const Bytes nccl = stated_nccl.value_or(has_nvlink ? 1'600'000'000 : 512 * kMiB);
  const Bytes context = std::max(usable ? card.total - *usable : card.context, kernels);
  return {context - kernels, kernels, nccl - (nccl / 5), nccl / 5, 128 * kKiB};
}

}  // namespace memcast
