#include "cli/common/command_line.h"

#include <fmt/format.h>

#include <algorithm>
#include <new>
#include <utility>

#include "support/errors.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

int fail(const Console& console, ExitCode code, std::string_view cause, std::string_view next_step) {
  console.err << format_error(code == kCannotTell ? "cannot tell" : "error", cause, next_step);
  return code;
}

int fail(const Console& console, ExitCode code, const Error& error) {
  if (const std::string output = error.output(); !output.empty()) {
    for (const std::string_view line : split(output, '\n')) console.err << "  | " << printable(line) << '\n';
  }
  return fail(console, code, error.what(), error.next_step());
}

/// CLI11 would show an option's check after a colon, as `:INT in [1 - 16]`.
void name_checked_values(CLI::App& command) {
  for (CLI::Option* option : command.get_options()) {
    if (const std::string check = option->get_type_name(); check.starts_with(':'))
      option->type_name(check.starts_with(":{") ? check.substr(1) : "N")->get_validator()->description("");
  }
  for (CLI::App* inner : command.get_subcommands({})) name_checked_values(*inner);
}

int parse_and_run(CLI::App& app, std::vector<std::string> arguments, const Console& console) {
  name_checked_values(app);
  int code = kDone;
  try {
    if (arguments.empty()) throw CLI::CallForHelp();
    std::ranges::reverse(arguments);  // As CLI11 takes them.
    app.parse(std::move(arguments));
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version, console.out, console.err);
  } catch (const CLI::RuntimeError& ending) {
    code = ending.get_exit_code();
  } catch (const CLI::ParseError& error) {
    const auto commands = app.get_subcommands();
    if (error.get_name() == "ExtrasError" && std::string_view(error.what()).find(".py") != std::string_view::npos) {
      throw BadInput(error.what(), "A command goes last, after two dashes: -- python train.py");
    }
    throw BadInput(error.what(), commands.empty()
                                     ? "`memcast --help` lists the commands."
                                     : fmt::format("`memcast {} --help` lists the options.", commands[0]->get_name()));
  }
  if (!console.out.flush()) throw BadInput("cannot write to standard output", "Check where it is redirected.");
  return code;
}

}  // namespace

void exit_with(int code) { throw CLI::RuntimeError(code); }

int run_command_line(CLI::App& app, std::vector<std::string> arguments, const Console& console) {
  try {
    return parse_and_run(app, std::move(arguments), console);
  } catch (const BadInput& error) {
    return fail(console, kBadInput, error);
  } catch (const CannotTell& error) {
    return fail(console, kCannotTell, error);
  } catch (const std::bad_alloc&) {
    return fail(console, kCannotTell, "this machine ran out of memory", "Try fewer --steps, or a larger machine.");
  } catch (const std::exception& error) {
    return fail(console, kCannotTell, split(without_json_code(error.what()), '\n').front(),
                "This is a fault in memcast. Please report it, with the model and the command.");
  }
}

}  // namespace memcast::cli
