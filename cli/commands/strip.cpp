#include "ir/strip.h"

#include <fmt/format.h>

#include <memory>

#include "cli/commands/commands.h"
#include "ir/archive/file_signature.h"
#include "support/files.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

struct StripCommand {
  std::string model;
  std::string output;
  Limits limits;
};

/// The arguments are easily swapped, and real weights must not be lost to that.
bool may_replace(const std::string& path) {
  const std::string start = read_start(path, kStrippedMagic.size());
  std::error_code absent;
  return start == kStrippedMagic || !std::filesystem::is_regular_file(path, absent) ||
         std::filesystem::is_empty(path, absent);
}

void run_strip(const StripCommand& options, const Console& console) {
  if (!may_replace(options.output)) {
    throw BadInput(fmt::format("writing to {} would overwrite a file that is not a stripped model", options.output),
                   "Give the copy a name of its own, or delete that file first.");
  }
  const std::string stripped = strip_model(options.model, options.limits);
  write_file(options.output, stripped);
  console.out << fmt::format("Wrote {}: {}, from {}\n", printable(options.output), format_bytes(std::ssize(stripped)),
                             format_bytes(static_cast<Bytes>(std::filesystem::file_size(options.model))));
}

}  // namespace

void add_strip(CLI::App& app, const Console& console) {
  const auto options = std::make_shared<StripCommand>();
  CLI::App& command = *app.add_subcommand("strip", "Write a copy without weights, which gives the same estimates");
  add_model(command, options->model);
  command.add_option("output", options->output, "The copy. Only memcast reads it")->required()->type_name("FILE");
  add_limit_option(command, options->limits);
  command.callback([options, &console] { run_strip(*options, console); });
}

}  // namespace memcast::cli
