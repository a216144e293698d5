#include "cli/options/subject.h"

#include <fmt/format.h>

#include "estimator/file/file_source.h"
#include "job/option_table.h"
#include "script/command_source.h"
#include "script/hub/hub_source.h"
#include "support/files.h"

namespace memcast::cli {
namespace {

using Flags = std::set<std::string>;

// The job's other options are only for files.
const Flags kForAllKinds{"--gpu",           "--steps", "--boundaries", "--allocator",
                         "--usable-memory", "--limit", "--dimension"};
const Flags kOnlyForCommands{"--allow-writes", "--allow-network", "--enforce-limit", "--rank",
                             "--all-ranks",    "--cards",         "--assume-steady", "--flash-attn-stand-in"};
const Flags kNotForFiles{"--nccl-memory"};
const Flags kOnlyForConfigurations{"--gradient-checkpointing",
                                   "--lora-rank",
                                   "--lora-targets",
                                   "--new-tokens",
                                   "--qlora",
                                   "--fsdp",
                                   "--revision",
                                   "--images",
                                   "--image-size",
                                   "--chunked-loss",
                                   "--replicas",
                                   "--tensor-parallel",
                                   "--context-parallel",
                                   "--cards-per-machine"};
const Flags kForConfigurationsToo{
    "--input-shape",          "--mode",      "--optimizer",      "--dtype",          "--autocast",
    "--accumulate",           "--attention", "--clip-gradients", "--keep-gradients", "--keep-output",
    "--optimizer-in-backward"};

/// Throws BadInput.
void require_kind(const std::string& flag, bool is_command, bool is_configuration) {
  if (kForAllKinds.contains(flag) || (kNotForFiles.contains(flag) && is_configuration)) return;
  if (kOnlyForCommands.contains(flag) || kNotForFiles.contains(flag)) {
    if (!is_command) throw BadInput(flag + " is only for a script", "Leave it out.");
  } else if (kOnlyForConfigurations.contains(flag)) {
    if (!is_configuration) throw BadInput(flag + " is for a Hugging Face configuration", "Leave it out.");
  } else if (is_command) {
    throw BadInput(flag + " is for a model file", "A script decides that itself. Leave it out.");
  } else if (is_configuration && !kForConfigurationsToo.contains(flag)) {
    throw BadInput(flag + " is for a model file",
                   "A configuration has its own loss, and takes --gradient-checkpointing and --lora-rank.");
  }
}

void add_script_options(CLI::App& command, Job& job) {
  constexpr int kMostCards = 16;  // PyTorch's own limit.
  const auto take_nccl = [&job](const std::string& size) { job.script.nccl_memory = parse_bytes(size); };
  const auto take_stand_in = [&job](const std::string& when) {
    if (when != "auto" && when != "always" && when != "never")
      throw BadInput("--flash-attn-stand-in cannot be " + when, "Give auto, always or never.");
    job.script.flash_attn = when == "auto" ? StandIn::kIfNeeded : StandIn::kAlways;
    if (when == "never") job.script.flash_attn = StandIn::kNever;
  };
  for (CLI::Option* option :
       {command.add_flag("--allow-writes", job.script.permissions.writes, "Let a script change your files"),
        command.add_flag("--allow-network", job.script.permissions.network, "Let a script reach the network"),
        command.add_flag("--assume-steady", job.script.assumes_steady,
                         "Take the steps of a long script that are skipped to be like those that run"),
        command.add_flag("--enforce-limit", job.script.enforces_limit,
                         "Raise out-of-memory errors in a script, for one that catches them and adapts"),
        command
            .add_option("--rank", job.script.rank,
                        "Estimate only this rank. By default, the worst of the first, the last and each pipeline stage")
            ->check(CLI::NonNegativeNumber)
            ->type_name(""),
        command.add_flag("--all-ranks", job.script.runs_all_ranks, "Run every rank of a job that has up to 64"),
        command
            .add_option("--cards", job.script.cards,
                        "How many cards the machine has. By default, as many as the job asks for")
            ->check(CLI::Range(1, kMostCards))
            ->type_name(""),
        add_text(command, "--flash-attn-stand-in", "WHEN", take_stand_in,
                 "Stand in for a missing flash_attn: always, never, or auto if the script fails without it"),
        add_text(command, "--nccl-memory", "SIZE", take_nccl,
                 "The memory that NCCL takes on each card, if you have measured it")}) {
    option->group(kScriptGroup);
  }
}

void add_hub_options(CLI::App& command, HubOptions& hub) {
  const auto add_targets = [&hub](const std::string& names) {
    for (const std::string_view name : split(names, ',')) hub.lora_targets.emplace_back(trim(name));
  };
  const auto add_count = [&](const char* flag, int& count, const char* help) {
    return command.add_option(flag, count, help)->check(CLI::Range(1, 1 << 16))->type_name("N");
  };
  add_repeated(command, "--lora-targets", "NAMES", add_targets,
               "The layers that get an adapter: q_proj,v_proj or all-linear");
  for (CLI::Option* option :
       {command.get_option("--lora-targets"),
        command.add_option("--lora-rank", hub.lora_rank, "Train a Hugging Face model with LoRA of this rank")
            ->check(CLI::Range(1, 1'000'000))
            ->type_name(""),
        command.add_flag("--qlora", hub.qlora, "With --lora-rank, keep the frozen weights in four bits"),
        command.add_option("--fsdp", hub.fsdp, "Shard a Hugging Face model over N cards")->type_name("N"),
        add_count("--replicas", hub.replicas, "Keep N copies of those shards, each on cards of its own"),
        add_count("--tensor-parallel", hub.tensor_parallel, "Split each layer over N cards, by transformers' plan"),
        add_count("--context-parallel", hub.context_parallel, "Split each sequence over N of the cards that shard"),
        add_count("--cards-per-machine", hub.cards_per_machine, "How many cards each machine has. The default is 8"),
        command.add_flag("--gradient-checkpointing", hub.gradient_checkpointing,
                         "Turn on a Hugging Face model's own checkpointing"),
        command.add_flag("--chunked-loss", hub.chunked_loss,
                         "Compute the loss for a few tokens at a time, as TRL does"),
        command.add_option("--revision", hub.revision, "A branch, a tag or a commit of the repository")
            ->type_name("NAME"),
        command.add_option("--images", hub.images, "Give a vision-language model N images in each row")->type_name("N"),
        command.add_option("--image-size", hub.image_size, "Their height and width. The default is 1024x1024")
            ->type_name("HxW"),
        command.add_option("--new-tokens", hub.new_tokens, "In inference, generate N tokens after the prompt")
            ->type_name("N")}) {
    option->group(kHubGroup);
  }
}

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
      std::set<std::string>{"estimate", "fit", "advise", "plan", "gate", "measure", "validate"}.contains(
          arguments.front());
  if (!takes_command || (command.size() == 1 && is_model_file(command.front()))) return {};
  arguments.erase(separator, arguments.end());
  return command;
}

void Subject::add_to(CLI::App& command, Job& job) {
  add_model(command, model)
      ->required(false)
      ->description(
          "A TorchScript file, a torch.export archive, a config.json or hf:ORG/NAME. For a script, leave this out and "
          "end with its command: -- python train.py");
  add_script_options(command, job);
  add_hub_options(command, job.hub);
}

void Subject::leave_out_files(CLI::App& command) {
  command.get_option("model")->description(
      "A config.json or hf:ORG/NAME. For a script, leave this out and end with its command: -- python train.py");
  for (CLI::Option* option : command.get_options()) {
    const auto has_it = [&](const Flags* flags) { return flags->contains(option->get_name()); };
    const std::array for_others{&kForAllKinds, &kOnlyForCommands, &kNotForFiles, &kOnlyForConfigurations,
                                &kForConfigurationsToo};
    if (describes_job(*option) && std::ranges::none_of(for_others, has_it)) command.remove_option(option);
  }
}

bool Subject::is_configuration() const { return !open_module && is_hub_model(model); }

void Subject::check(const CLI::App& command, const Job& job) const {
  if (model.empty() != is_command()) {
    throw BadInput(is_command() ? "there is both a model and a command" : "a model is required, or a script's command",
                   "Give a model file, or end with a command: -- python train.py");
  }
  if (model.ends_with(".py") || model.ends_with(".sh")) {
    throw BadInput(
        model + " is a script, not a model file",
        fmt::format("Give it as a command: -- {} {}", model.ends_with(".py") ? "python" : "bash", shell_word(model)));
  }
  if (!is_command() && !is_configuration() && (job.script.runs_all_steps || job.step.steps > kMostSteps)) {
    throw BadInput(fmt::format("--steps is from 1 to {} for a model file", kMostSteps), "Give fewer.");
  }
  for (const CLI::Option* option : command.get_options()) {
    if (describes_job(*option) && option->count() > 0)
      require_kind(option->get_name(), is_command(), is_configuration());
  }
}

Words Subject::files(const Job& job) const {
  Words files{model, job.inputs.file};
  if (is_configuration()) files.push_back(model + "/config.json");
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
  if (open_module) return open_module();
  if (is_command()) return std::make_unique<CommandSource>(script);
  if (is_configuration()) return std::make_unique<HubSource>(model);
  return std::make_unique<FileSource>(model, job);
}

}  // namespace memcast::cli
