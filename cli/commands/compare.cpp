// The commands that read stored profiles: compare and report.
#include <memory>

#include "cli/commands/commands.h"
#include "cli/options/outputs.h"
#include "cli/options/stored.h"

namespace memcast::cli {
namespace {

void explain(const MemoryError& error, const Outputs& outputs, const Console& console) {
  for (const std::string flag : {"--csv", "--html", "--svg"}) {
    if (outputs.wants(flag))
      throw BadInput("an error's text has no curve or tensors for " + flag, "Give --json, or a snapshot.");
  }
  outputs.show([&] { return render_terminal(error, console.colour); }, console);
  outputs.deliver("--json", [&] { return render_json(error); }, console);
  if (error.trouble() == MemoryError::Trouble::kUnknown) exit_with(kCannotTell);
}

}  // namespace

void add_compare(CLI::App& app, const Console& console) {
  struct Options {
    std::string a;
    std::string b;
    Limits limits;
    ComparisonOutputs outputs;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("compare", "Show where two profiles or snapshots differ");
  command.add_option("a", options->a, "The profile to compare against: measured, or before")
      ->required()
      ->type_name("FILE");
  command.add_option("b", options->b, "The profile to compare with it: predicted, or after")
      ->required()
      ->type_name("FILE");
  options->outputs.offer_all(command);
  add_limit_option(command, options->limits);
  command.callback([options, &console] {
    options->outputs.check({options->a, options->b});
    Profile a = read_stored(options->a, options->limits);
    options->outputs.judge(std::move(a), read_stored(options->b, options->limits), console);
  });
}

void add_report(CLI::App& app, const Console& console) {
  struct Options {
    std::string profile;
    Limits limits;
    ProfileOutputs outputs;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("report", "Explain a stored profile, a snapshot, or an out-of-memory error");
  command
      .add_option("profile", options->profile,
                  "A file of --json or of torch.cuda.memory._dump_snapshot. Or PyTorch's error: as text, in a "
                  "file, or - for standard input")
      ->required()
      ->type_name("FILE");
  options->outputs.offer_all(command);
  options->outputs.offer_axis(command);
  add_limit_option(command, options->limits);
  command.callback([options, &console] {
    options->outputs.check({options->profile == "-" ? "/dev/stdin" : options->profile});
    if (const auto error = read_memory_error(options->profile)) {
      explain(*error, options->outputs, console);
    } else {
      options->outputs.deliver_all(read_stored(options->profile, options->limits), console);
    }
  });
}

}  // namespace memcast::cli
