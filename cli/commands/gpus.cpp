#include "cli/commands/commands.h"
#include "report/text/table.h"

namespace memcast::cli {
namespace {

void run_gpus(const Console& console) {
  Table table("<>>>><");
  table.add({"card", "capability", "multiprocessors", "total", "CUDA context"});
  for (const Card& card : known_cards()) {
    table.add({card.key, capability_name(card.capability), std::to_string(card.multiprocessors),
               format_bytes(card.total), format_bytes(card.context),
               card.context_is_measured ? "real card" : "estimated"});
  }
  console.out << table.render("")
              << "\nFor this machine's card, give --gpu local. For any other, describe it:\n"
                 "  --gpu capability=8.6,multiprocessors=68,memory=9.6GiB\n";
}

}  // namespace

void add_gpus(CLI::App& app, const Console& console) {
  app.add_subcommand("gpus", "List the cards that --gpu takes")->callback([&console] { run_gpus(console); });
}

}  // namespace memcast::cli
