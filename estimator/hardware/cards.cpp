#include "estimator/hardware/cards.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "estimator/hardware/card_table.h"
#include "support/errors.h"
#include "support/text.h"

namespace memcast {
namespace {

std::vector<Card> list_cards() {
  std::vector<Card> cards;
  cards.reserve(kCardTable.size());
  for (const CardRow& row : kCardTable) {
    cards.push_back({row.key, row.capability, row.multiprocessors, row.threads_per_multiprocessor,
                     row.shared_memory_per_block, row.total, row.context, row.context_is_measured});
  }
  return cards;
}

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
