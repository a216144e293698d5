// Each function adds a command, with its options and its action.
#pragma once

#include <CLI/CLI.hpp>

#include "cli/output.h"
#include "estimator/job.h"

namespace memcast::cli {

void add_estimate(CLI::App& app, const Console& console);
void add_inspect(CLI::App& app, const Console& console);
void add_gpus(CLI::App& app, const Console& console);

/// The model, its inputs, the step and the card, as every command that runs a model takes them.
void add_job_options(CLI::App& command, std::string& model, Job& job);

/// An option that takes one of the names.
template <class Value, std::size_t kCount>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Value& value,
                        const std::array<Named<Value>, kCount>& choices, const std::string& help) {
  std::vector<std::string> names;
  names.reserve(kCount);
  for (const auto& choice : choices) names.emplace_back(choice.first);
  const auto choose = [&value, &choices](const std::string& name) {
    value = std::ranges::find(choices, name, &Named<Value>::first)->second;
  };
  return command.add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(names))
      ->type_name("")
      ->default_str(name_in(choices, value));
}

}  // namespace memcast::cli
