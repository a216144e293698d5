#include "cli/options/subject.h"

#include <fmt/format.h>

#include "estimator/command/command_source.h"
#include "estimator/file/file_source.h"
#include "job/option_table.h"
#include "support/files.h"

namespace memcast::cli {
namespace {

const std::set<std::string> kOnlyForCommands{"--allow-writes", "--allow-network", "--enforce-limit", "--rank"};
const std::set<std::string> kForBothKinds{"--gpu",           "--steps", "--boundaries", "--allocator",
                                          "--usable-memory", "--limit", "--dimension"};

bool is_model_file(const std::filesystem::path& word) {
  const std::string start = read_start(word, 4);
  if (word.extension() == ".py" || word.extension() == ".sh" || start.starts_with("#!") ||
      start ==
          "\x7f"
          "ELF")
    return false;
  return !start.empty() || word.extension().string().starts_with(".pt");
}

}  // namespace

Words take_command(Words& arguments) {
  const auto separator = std::ranges::find(arguments, "--");
  if (separator == arguments.end()) return {};
  Words command(separator + 1, arguments.end());
  const bool takes_command =
      std::set<std::string>{"estimate", "fit", "advise", "gate", "measure", "validate"}.contains(arguments.front());
  if (!takes_command || (command.size() == 1 && is_model_file(command.front()))) return {};
  arguments.erase(separator, arguments.end());
  return command;
}

void add_script_options(CLI::App& command, Job& job) {
  const auto only_rank = [](const std::string& rank) {
    if (trim(rank) != "0")
      throw BadInput("the job has no rank " + rank, "memcast follows one process, which is rank 0.");
  };
  for (CLI::Option* option :
       {command.add_flag("--allow-writes", job.script.permissions.writes, "Let a script change your files"),
        command.add_flag("--allow-network", job.script.permissions.network, "Let a script reach the network"),
        command.add_flag("--enforce-limit", job.script.enforces_limit,
                         "Give a script the card's out-of-memory errors, for one that catches them"),
        add_text(command, "--rank", "N", only_rank, "The process of a script to follow")}) {
    option->group(kJobGroup);
  }
}

void Subject::add_to(CLI::App& command, Job& job) {
  add_model(command, model)
      ->required(false)
      ->description("A TorchScript file, or a torch.export archive. Or end with a command: -- python train.py");
  add_script_options(command, job);
}

void Subject::check(const CLI::App& command, const Job& job) const {
  if (model.empty() != is_command()) {
    throw BadInput(is_command() ? "there is both a model and a command" : "a model is required, or a command",
                   "Give a model file, or end with a command: -- python train.py");
  }
  if (model.ends_with(".py") || model.ends_with(".sh")) {
    throw BadInput(
        model + " is a script, and no model file",
        fmt::format("Give it as a command: -- {} {}", model.ends_with(".py") ? "python" : "bash", shell_word(model)));
  }
  if (!is_command() && (job.script.runs_all_steps || job.step.steps > kMostSteps)) {
    throw BadInput(fmt::format("--steps is from 1 to {} for a model file", kMostSteps), "Give fewer.");
  }
  for (const CLI::Option* option : command.get_options()) {
    const std::string name = option->get_name();
    if (option->get_group() != kJobGroup || option->count() == 0 || kForBothKinds.contains(name)) continue;
    if (kOnlyForCommands.contains(name) == is_command()) continue;
    throw is_command() ? BadInput(name + " is for a model file", "A script decides that itself. Leave it out.")
                       : BadInput(name + " is for a command", "Leave it out.");
  }
}

Words Subject::files(const Job& job) const {
  Words files{model, job.inputs.file};
  std::error_code no_path;
  for (const std::string& word : script.words) {
    if (std::filesystem::is_regular_file(script.folder / word, no_path)) files.push_back(script.folder / word);
  }
  return files;
}

Words Subject::with(Words options) const {
  if (!model.empty()) options.insert(options.begin(), model);
  if (is_command()) options.emplace_back("--");
  options.insert(options.end(), script.words.begin(), script.words.end());
  return options;
}

std::unique_ptr<Source> Subject::open(const Job& job) const {
  if (is_command()) return std::make_unique<CommandSource>(script);
  return std::make_unique<FileSource>(model, job);
}

}  // namespace memcast::cli
