// docs/cards.md says where these figures come from.
#include "estimator/cards.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "support/errors.h"
#include "support/text.h"

namespace memcast {
namespace {

// A bare context grows once cuBLAS and cuDNN load their kernels: by 31 MiB on a T4, and by 153 MiB on an H100.
constexpr Bytes kLoadedKernels = 160 * kMiB;

// clang-format off
std::vector<Card> list_cards() { return {
    // key, capability, multiprocessors, threads, shared memory, total, context, measured in use
    {"t4",         75,  40, 1024,  64 * kKiB, 15'642'329'088, 135 * kMiB, true},
    {"v100-16gb",  70,  80, 2048,  96 * kKiB, 16'911'433'728, (325 * kMiB) + kLoadedKernels, false},
    {"v100-32gb",  70,  80, 2048,  96 * kKiB, 34'072'559'616, (325 * kMiB) + kLoadedKernels, false},
    {"a10g",       86,  80, 1536,  99 * kKiB, 22'503 * kMiB,  305 * kMiB, true},
    {"l4",         89,  58, 1536,  99 * kKiB, 23'612'293'120, (190 * kMiB) + kLoadedKernels, false},
    {"l40s",       89, 142, 1536,  99 * kKiB, 47'576'711'168, (423 * kMiB) + kLoadedKernels, false},
    {"a100-40gb",  80, 108, 2048, 163 * kKiB, 42'298'834'944, 940 * kMiB, true},
    {"a100-80gb",  80, 108, 2048, 163 * kKiB, 84'987'740'160, 940 * kMiB, true},
    {"h100-80gb",  90, 132, 2048, 227 * kKiB, 84'942'979'072, 670 * kMiB, true},
    {"h200",       90, 132, 2048, 227 * kKiB, 143'069 * kMiB, (517 * kMiB) + kLoadedKernels, false},
    {"b200",      100, 148, 2048, 227 * kKiB, 182'631 * kMiB, (576 * kMiB) + kLoadedKernels, false},
    {"rtx-3090",   86,  82, 1536,  99 * kKiB, 24'121 * kMiB , (256 * kMiB) + kLoadedKernels, false},
    {"rtx-4090",   89, 128, 1536,  99 * kKiB, 25'250'627'584, (384 * kMiB) + kLoadedKernels, false},
    {"rtx-5090",  120, 170, 1536,  99 * kKiB, 33'660'534'784, (500 * kMiB) + kLoadedKernels, false},
}; }
// clang-format on

/// `a10080gb` for `NVIDIA A100-SXM4-80GB`. PCIe stays, since those cards can have fewer multiprocessors.
std::string plain_spelling(std::string_view name) {
  std::string plain = lowercase(name);
  for (const std::string_view word : {"nvidia", "geforce", "tesla", "rtx", "sxm2", "sxm4", "sxm5", "sxm", "hbm3"}) {
    if (const std::size_t at = plain.find(word); at != std::string::npos) plain.erase(at, word.size());
  }
  std::erase_if(plain, [](char letter) { return letter == ' ' || letter == '-' || letter == '_'; });
  if (plain.ends_with("gib")) plain.erase(plain.size() - 2, 1);
  return plain;
}

}  // namespace

std::span<const Card> known_cards() {
  static const std::vector<Card> kCards = list_cards();
  return kCards;
}

const Card& find_card(std::string_view name) {
  const std::string wanted = plain_spelling(name);
  std::vector<std::string> keys;
  std::vector<const Card*> matches;
  for (const Card& card : known_cards()) {
    keys.push_back(card.key);
    const std::string without_memory = card.key.ends_with("gb") ? card.key.substr(0, card.key.find('-')) : card.key;
    if (wanted == plain_spelling(card.key) || wanted == plain_spelling(without_memory)) matches.push_back(&card);
  }
  if (matches.size() == 1) return *matches[0];
  if (matches.size() > 1) {
    throw BadInput(fmt::format("'{}' comes with more than one size of memory", name),
                   fmt::format("Say {} or {}.", matches[0]->key, matches[1]->key));
  }
  throw BadInput(fmt::format("'{}' is not a card that memcast knows", name),
                 suggest(wanted, keys) + "`memcast gpus` lists them.");
}

Card card_of(const Device& device, Bytes total, Bytes context) {
  const auto known = std::ranges::find_if(known_cards(), [&](const Card& card) {
    // The total varies with the driver and with error correction.
    return card.capability == device.capability && card.multiprocessors == device.multiprocessors &&
           std::abs(card.total - total) < card.total / 10;
  });
  return {.key = known != known_cards().end() ? known->key : device.name,
          .capability = device.capability,
          .multiprocessors = device.multiprocessors,
          .threads_per_multiprocessor = device.threads_per_multiprocessor,
          .shared_memory_per_block = device.shared_memory_per_block,
          .total = total,
          .context = context,
          .context_is_measured = true};
}

}  // namespace memcast
