#include "cli/common/options.h"

#include <fmt/format.h>

#include <charconv>

#include "support/errors.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

// Memory settles within a few steps, and each one costs time and host memory.
constexpr int kMostSteps = 1000;

constexpr auto kMonitors = std::to_array<Named<bool>>({{"sync", false}, {"async", true}});

std::chrono::duration<double> parse_interval(std::string_view text) {
  constexpr auto kUnits = std::to_array<Named<double>>({{"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}});
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  const auto* unit = std::ranges::find(kUnits, trim({rest, text.end()}), &Named<double>::first);
  const std::chrono::duration<double> interval(unit != kUnits.end() ? number * unit->second : 0);
  if (error == std::errc() && interval >= std::chrono::microseconds(1) && interval < std::chrono::days(1))
    return interval;
  throw BadInput(fmt::format("'{}' is not an interval", text),
                 "Write it as 100us, 1ms or 0.5s, from a microsecond to a day.");
}

/// Puts the options that `add` adds into the job group.
void add_to_job_group(CLI::App& command, const std::function<void()>& add) {
  const std::string usual = command.option_defaults()->get_group();
  command.option_defaults()->group(kJobGroup);
  add();
  command.option_defaults()->group(usual);
}

void add_step_options(CLI::App& command, StepOptions& step) {
  add_choice(command, "--mode", step.mode, kModes, "Train, or run forward without gradients");
  add_choice(command, "--optimizer", step.optimizer, kOptimizers, "In PyTorch's default, foreach form");
  command.add_option("--dtype", step.dtype, "Cast the weights")
      ->check(CLI::IsMember({"float32", "float16", "bfloat16", "float64"}))
      ->type_name("");
  command.add_option("--autocast", step.autocast, "Run forward under torch.autocast")
      ->check(CLI::IsMember({"float16", "bfloat16"}))
      ->type_name("");
  command.add_option("--steps", step.steps, "Optimizer state first exists in the second")
      ->check(CLI::Range(1, kMostSteps))
      ->type_name("")
      ->capture_default_str();
  add_choice(command, "--boundaries", step.boundaries, kBoundaries,
             "Every leaf module, or only those with parameters or buffers");
}

}  // namespace

CLI::Option* add_text(CLI::App& command, const std::string& flag, const std::string& kind_of_text,
                      const std::function<void(const std::string&)>& take, const std::string& help) {
  return command.add_option_function<std::string>(flag, take, help)->type_name(kind_of_text);
}

CLI::Option* add_model(CLI::App& command, std::string& model) {
  return command.add_option("model", model, "A TorchScript file, scripted or traced")->required()->type_name("FILE");
}

void add_workload_options(CLI::App& command, Workload& workload) {
  add_to_job_group(command, [&] {
    command
        .add_option("--input-shape", workload.input_shapes,
                    "8x128 or 8x128:int64, once for each tensor argument, in order")
        ->allow_extra_args(false)
        ->type_name("SHAPE");
    add_step_options(command, workload.step);
    add_text(
        command, "--usable-memory", "SIZE",
        [&](const std::string& size) { workload.usable_memory = parse_bytes(size); },
        "What the allocator may take, as 8GiB, 500MB or bytes. By default the card's total, less the CUDA context "
        "and the cuDNN allowance");
  });
}

std::optional<std::chrono::duration<double>> MonitorChoice::sampling_interval() const {
  if (is_sampling) return interval.value_or(std::chrono::milliseconds(1));
  if (interval) throw BadInput("--interval is for the sampling monitor", "Add --monitor async, or leave it out.");
  return std::nullopt;
}

void add_measuring_options(CLI::App& command, Workload& workload, MonitorChoice& monitor) {
  add_workload_options(command, workload);
  add_to_job_group(command, [&] {
    add_choice(command, "--runtime", workload.step.runtime, kRuntimes,
               "TorchScript's interpreter, or its default executor, which fuses after a warm-up");
    add_choice(command, "--monitor", monitor.is_sampling, kMonitors,
               "Read the allocator's own peaks, or poll it from a thread, which can miss short peaks");
    add_text(
        command, "--interval", "TIME", [&](const std::string& time) { monitor.interval = parse_interval(time); },
        "Between two polls of --monitor async")
        ->default_str("1ms");
  });
}

std::vector<std::string> job_words(const CLI::App& command) {
  std::vector<std::string> words;
  for (const CLI::Option* option : command.get_options()) {
    if (option->get_group() != kJobGroup) continue;
    for (const std::string& text : option->results()) words.insert(words.end(), {option->get_name(), text});
  }
  return words;
}

}  // namespace memcast::cli
