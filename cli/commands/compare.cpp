// The commands that read stored profiles: compare and report.
#include <memory>

#include "cli/commands/commands.h"
#include "cli/options/outputs.h"
#include "report/render.h"

namespace memcast::cli {

void add_compare(CLI::App& app, const Console& console) {
  struct Options {
    std::string a;
    std::string b;
    ComparisonOutputs outputs;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("compare", "Show where two profiles differ");
  command.add_option("a", options->a, "The profile to compare against: measured, or before")
      ->required()
      ->type_name("FILE");
  command.add_option("b", options->b, "The profile to compare with it: predicted, or after")
      ->required()
      ->type_name("FILE");
  options->outputs.offer_all(command);
  command.callback([options, &console] {
    options->outputs.check({options->a, options->b});
    Profile a = read_profile(options->a);
    options->outputs.judge(std::move(a), read_profile(options->b), console);
  });
}

void add_report(CLI::App& app, const Console& console) {
  struct Options {
    std::string profile;
    ProfileOutputs outputs;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command = *app.add_subcommand("report", "Print or draw a stored profile");
  command.add_option("profile", options->profile, "A file that estimate or measure wrote with --json")
      ->required()
      ->type_name("FILE");
  options->outputs.offer_all(command);
  options->outputs.offer_axis(command);
  command.callback([options, &console] {
    options->outputs.check({options->profile});
    options->outputs.deliver_all(read_profile(options->profile), console);
  });
}

}  // namespace memcast::cli
