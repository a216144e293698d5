#include "hardware/rates.h"

#include <algorithm>
#include <array>

#include "hardware/card_table.h"
#include "support/named.h"

namespace memcast {
namespace {

constexpr double kGiga = 1e9;

/// In TFLOPS, for the cards whose sheet differs from what their multiprocessors and clock give.
constexpr auto kHalfRates = std::to_array<Named<double>>({{"h100-80gb", 989},
                                                          {"h200", 989},
                                                          {"h100-pcie", 756},
                                                          {"h100-nvl", 835},
                                                          {"h20", 148},
                                                          {"b200", 2250},
                                                          {"a10g", 70},
                                                          {"l40", 181},
                                                          {"l20", 119}});

/// Of one multiprocessor in one cycle. A GeForce adds up in float32 at half the rate.
double half_operations_in_cycle(const Card& card) {
  if (card.capability == 80) return 2048;
  if (card.capability == 90) return 4096;
  if (card.capability / 10 == 10) return 8192;
  const bool is_geforce = card.key.starts_with("rtx-") && card.key.find_first_of("2345") == 4;
  return is_geforce ? 512 : 1024;
}

/// NVLink in one direction, or else PCIe.
double link_of(const Card& card) {
  if (card.capability == 70) return 150 * kGiga;
  if (card.capability == 80) return 300 * kGiga;
  if (card.capability == 90) return (card.key == "h100-pcie" ? 64 : 450) * kGiga;
  if (card.capability / 10 == 10) return 900 * kGiga;
  return (card.capability >= 120 ? 64 : 32) * kGiga;
}

}  // namespace

Rates rates_of(const Card& card) {
  const Chip chip = described_card(card.key.c_str(), card.capability, card.multiprocessors, card.total).chip;
  const double cycles = 1e6 * chip.clock_mhz * card.multiprocessors;
  const auto* stated = std::ranges::find(kHalfRates, card.key, &Named<double>::first);
  const double half = stated != kHalfRates.end() ? stated->second * 1e12 : cycles * half_operations_in_cycle(card);
  const double float32 = cycles * (card.capability <= 80 ? 128 : 256);
  // One adapter for each card, of 400 Gb/s from Hopper on and of 200 before.
  return {float32,       card.capability >= 80 ? half / 2 : float32, half, 2 * half,
          link_of(card), (card.capability >= 90 ? 50 : 25) * kGiga};
}

}  // namespace memcast
