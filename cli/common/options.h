// The options that both executables take.
#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <set>

#include "cli/common/command_line.h"
#include "job/workload.h"
#include "support/text.h"

namespace memcast::cli {

/// The heading in --help of the options that say what is run, and how it is watched.
inline constexpr const char* kJobGroup = "Job";
inline constexpr const char* kScriptGroup = "Job, for a script";
inline constexpr const char* kHubGroup = "Job, for a Hugging Face model";

inline bool describes_job(const CLI::Option& option) { return option.get_group().starts_with(kJobGroup); }

/// An option whose text `take` reads. It may throw BadInput.
CLI::Option* add_text(CLI::App& command, const std::string& flag, const std::string& kind_of_text,
                      const std::function<void(const std::string&)>& take, const std::string& help);

/// One text for each time that it is given. A list of texts would make CLI11 split `[8, 128]`.
void add_repeated(CLI::App& command, const std::string& flag, const std::string& kind_of_text,
                  const std::function<void(const std::string&)>& take, const std::string& help);

/// In any case, and with any space around it.
CLI::Validator one_of(const std::vector<std::string>& names);

/// An option that takes one of the names. `value` is a Value, or an optional one.
template <class Target, class Value, std::size_t kCount>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Target& value,
                        const std::array<Named<Value>, kCount>& choices, const std::string& help) {
  std::vector<std::string> names;
  names.reserve(kCount);
  for (const auto& choice : choices) names.emplace_back(choice.first);
  const auto choose = [&value, &choices](const std::string& name) {
    value = std::ranges::find(choices, name, &Named<Value>::first)->second;
  };
  CLI::Option* option = add_text(command, flag, "", choose, help)->transform(one_of(names));
  if constexpr (std::is_same_v<Target, Value>) option->default_str(name_in(choices, value));
  return option;
}

void add_limit_option(CLI::App& command, Limits& limits);
CLI::Option* add_model(CLI::App& command, std::string& model);

/// The inputs and the step, as every command that runs a model takes them.
void add_workload_options(CLI::App& command, Workload& workload);

struct MonitorChoice {
  bool is_sampling = false;
  std::optional<std::chrono::duration<double>> interval;

  /// Nothing for the synchronized monitor. Throws BadInput.
  [[nodiscard]] std::optional<std::chrono::duration<double>> sampling_interval() const;
};

void add_measuring_options(CLI::App& command, Workload& workload, MonitorChoice& monitor);

/// The options of the job group that were given, as words that give them again.
std::vector<std::string> job_words(const CLI::App& command, const std::set<std::string>& left_out = {});

}  // namespace memcast::cli
