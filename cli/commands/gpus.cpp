#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "report/text/table.h"

namespace memcast::cli {
namespace {

void run_gpus(const Console& console) {
  Table table("<>>>><");
  table.add({"card", "capability", "multiprocessors", "total", "CUDA context"});
  for (const Card& card : known_cards()) {
    table.add({card.key, fmt::format("{}.{}", card.capability / 10, card.capability % 10),
               std::to_string(card.multiprocessors), format_bytes(card.total), format_bytes(card.context),
               card.context_is_measured ? "real card" : "estimated"});
  }
  console.out << table.render("");
}

}  // namespace

void add_gpus(CLI::App& app, const Console& console) {
  app.add_subcommand("gpus", "List the cards that --gpu takes")->callback([&console] { run_gpus(console); });
}

}  // namespace memcast::cli
