#include "cli/common/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <charconv>

#include "job/option_table.h"
#include "support/errors.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

constexpr auto kMonitors = std::to_array<Named<bool>>({{"sync", false}, {"async", true}});

std::chrono::duration<double> parse_interval(std::string_view text) {
  constexpr auto kUnits = std::to_array<Named<double>>({{"", 1}, {"s", 1}, {"ms", 1e-3}, {"us", 1e-6}});
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  const auto* unit = std::ranges::find(kUnits, trim({rest, text.end()}), &Named<double>::first);
  const std::chrono::duration<double> interval(unit != kUnits.end() ? number * unit->second : 0);
  if (error == std::errc() && interval >= std::chrono::microseconds(1) && interval < std::chrono::days(1)) {
    return interval;
  }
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

void set_dimension(Dimensions& dimensions, const std::string& assignment) {
  const std::vector<std::string_view> sides = split(assignment, '=');
  const std::int64_t size = sides.size() == 2 ? to_number<std::int64_t>(trim(sides[1])).value_or(-1) : -1;
  if (size < 0) {
    throw BadInput(fmt::format("'{}' does not give a dimension its size", assignment), "Write it as --dimension B=8.");
  }
  dimensions[std::string(trim(sides[0]))] = size;
}

void add_input_options(CLI::App& command, InputRequest& inputs) {
  add_repeated(
      command, "--input-shape", "SHAPE", [&](const std::string& shape) { inputs.shapes.push_back(shape); },
      "A tensor input, as 8x128. Give one for each, in order or by name: mask=8x128:int64:ones");
  add_repeated(
      command, "--input", "NAME=VALUE", [&](const std::string& value) { inputs.values.push_back(value); },
      "An input that is not a tensor: use_cache=false");
  command.add_option("--inputs", inputs.file, "Inputs of any nesting, as JSON")->type_name("FILE");
  add_repeated(
      command, "--dimension", "NAME=SIZE", [&](const std::string& text) { set_dimension(inputs.dimensions, text); },
      "The value of B in a shape such as Bx1024, or of {B} in a command");
}

void add_step_option(CLI::App& command, const StepOption& option, StepOptions& step) {
  using enum StepOption::Form;
  const StepOption::Syntax& syntax = option.syntax;
  const std::string flag = option.flag();
  const std::string help(option.help);
  const auto set = [&syntax, &step](const std::string& text) { syntax.set(step, text); };
  const std::string usual = text_of(option.default_value(), ",");
  switch (syntax.form) {
    case kFlag:
      command.add_flag_function(flag, [set](std::int64_t count) { set(count > 0 ? "true" : "false"); }, help);
      break;
    case kCount:
      command.add_option_function<int>(
                 flag, [set](int count) { set(std::to_string(count)); }, help)
          ->check(CLI::Range(1, kMostSteps))
          ->type_name("")
          ->default_str(usual);
      break;
    case kChoice:
      add_text(command, flag, "", set, help)->transform(one_of(syntax.choices))->default_str(usual);
      break;
    case kDtype:
      add_text(command, flag, fmt::format("{{{}}}", fmt::join(syntax.choices, ",")), set, help);
      break;
    case kText:
      add_text(command, flag, "NAME", set, help)->default_str(usual);
      break;
    case kPatterns:
      add_repeated(command, flag, "PATTERN", set, help);
      break;
  }
}

/// A script may run far more steps than a file.
void add_steps_option(CLI::App& command, const StepOption& option, Workload& workload) {
  const auto take = [&workload](const std::string& text) {
    workload.script.runs_all_steps = lowercase(trim(text)) == "all";
    if (workload.script.runs_all_steps) return;
    const int steps = to_number<int>(trim(text)).value_or(0);
    if (steps < 1) {
      throw BadInput(fmt::format("--steps does not take '{}'", text),
                     "Give a number from 1 on, or for a script `all`.");
    }
    workload.step.steps = steps;
  };
  add_text(command, option.flag(), "N|all", take, std::string(option.help));
}

}  // namespace

CLI::Option* add_text(CLI::App& command, const std::string& flag, const std::string& kind_of_text,
                      const std::function<void(const std::string&)>& take, const std::string& help) {
  return command.add_option_function<std::string>(flag, take, help)->type_name(kind_of_text);
}

CLI::Validator one_of(const std::vector<std::string>& names) {
  return CLI::IsMember(names, [](const std::string& name) { return lowercase(trim(name)); });
}

void add_repeated(CLI::App& command, const std::string& flag, const std::string& kind_of_text,
                  const std::function<void(const std::string&)>& take, const std::string& help) {
  const auto take_all = [take](const CLI::results_t& texts) {
    std::ranges::for_each(texts, take);
    return true;
  };
  command.add_option(flag, take_all, help)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
      ->type_name(kind_of_text);
}

void add_limit_option(CLI::App& command, Limits& limits) {
  add_repeated(
      command, "--limit", "NAME=VALUE", [&](const std::string& assignment) { limits.set(assignment); },
      fmt::format(
          "Change a limit on memcast's own time and host memory. The defaults are {}. A script has seconds={}, and no "
          "limit on memory",
          limits.describe(), limits.script_seconds));
}

CLI::Option* add_model(CLI::App& command, std::string& model) {
  return command.add_option("model", model, "A TorchScript file, or a torch.export archive")
      ->required()
      ->type_name("FILE");
}

void add_workload_options(CLI::App& command, Workload& workload) {
  add_to_job_group(command, [&] {
    add_input_options(command, workload.inputs);
    command.add_option("--method", workload.method, "The method to run")->type_name("NAME")->capture_default_str();
    for (const StepOption& option : step_options()) {
      option.key == "steps" ? add_steps_option(command, option, workload)
                            : add_step_option(command, option, workload.step);
    }
    const auto take_settings = [&](std::string settings) {
      std::erase(settings, ' ');
      workload.allocator = std::move(settings);
    };
    add_text(command, "--allocator", "SETTINGS", take_settings,
             "Allocator settings, such as expandable_segments:True. The default comes from "
             "PYTORCH_CUDA_ALLOC_CONF or PYTORCH_ALLOC_CONF");
    add_text(
        command, "--usable-memory", "SIZE",
        [&](const std::string& size) { workload.usable_memory = parse_bytes(size); },
        "What the allocator may take, as 8GiB, 500MB or bytes. By default the card's total, less the CUDA context "
        "and NCCL's allowance");
    add_limit_option(command, workload.limits);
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
    add_choice(command, "--monitor", monitor.is_sampling, kMonitors,
               "Read the allocator's own peaks, or poll it from a thread, which can miss short peaks");
    add_text(
        command, "--interval", "TIME", [&](const std::string& time) { monitor.interval = parse_interval(time); },
        "The time between two polls of --monitor async")
        ->default_str("1ms");
  });
}

std::vector<std::string> job_words(const CLI::App& command, const std::set<std::string>& left_out) {
  std::vector<std::string> words;
  for (const CLI::Option* option : command.get_options()) {
    if (!describes_job(*option) || left_out.contains(option->get_name())) continue;
    if (option->get_items_expected_max() > 0) {
      for (const std::string& text : option->results()) words.insert(words.end(), {option->get_name(), text});
    } else if (option->count() > 0) {
      words.push_back(option->get_name() + (option->as<bool>() ? "" : "=false"));
    }
  }
  return words;
}

}  // namespace memcast::cli
