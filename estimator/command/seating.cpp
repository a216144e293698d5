#include "estimator/command/seating.h"

#include <fmt/format.h>

#include <algorithm>

#include "estimator/command/log/cards_in_log.h"
#include "support/text.h"

namespace memcast {
namespace {

/// A process numbers the cards that it sees from 0.
int card_of_machine(const Log& log, int card) {
  const std::string visible = log.fact("visible");
  const std::vector<std::string_view> names = split(visible, ',');
  return card < std::ssize(names) ? to_number<int>(trim(names[static_cast<std::size_t>(card)])).value_or(card) : card;
}

void require_no_sharing(const std::vector<CardLog>& logs) {
  std::map<Seat, std::map<std::int64_t, std::int64_t>> spans;
  for (const auto& [seat, log] : logs) {
    const std::int64_t start = log.number("started").value_or(0);
    const std::int64_t end = log.number("ended").value_or(0);
    const auto overlaps = [&](const auto& span) { return span.first < end && start < span.second; };
    if (std::ranges::any_of(spans[seat], overlaps))
      throw CannotTell("several processes of the script use one GPU at once", "Estimate each of them alone.");
    spans[seat][start] = end;
  }
}

void name_cards_only_where_several(std::vector<CardLog>& logs) {
  std::map<int, std::set<std::optional<int>>> cards;
  for (const CardLog& each : logs) cards[each.seat.rank].insert(each.seat.card);
  for (CardLog& each : logs) {
    if (cards[each.seat.rank].size() == 1) each.seat.card.reset();
  }
}

}  // namespace

std::vector<CardLog> seated(std::vector<Log> logs, std::optional<int> only_rank) {
  std::vector<CardLog> all;
  int world_size = 1;
  for (Log& log : logs) {
    const auto seat_at = [&](int card) {
      return Seat{to_number<int>(log.fact("rank")).value_or(0), to_number<int>(log.fact("world_size")).value_or(1),
                  card_of_machine(log, card)};
    };
    const std::set<int> cards = cards_in(log);
    world_size = std::max(world_size, seat_at(0).world_size);
    if (only_rank && seat_at(0).rank != only_rank) continue;
    for (const int card : cards)
      all.push_back({seat_at(card), cards.size() == 1 ? std::move(log) : log_of_card(log, card)});
  }
  if (all.empty()) {
    throw BadInput(fmt::format("no rank {} of the job used a GPU", only_rank.value_or(0)),
                   fmt::format("Its ranks are 0 to {}. Only torchrun starts those of other machines.", world_size - 1));
  }
  require_no_sharing(all);
  name_cards_only_where_several(all);
  return all;
}

}  // namespace memcast
