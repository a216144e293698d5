// What a job is of: a model file, a Hugging Face configuration, or a command after `--`.
#pragma once

#include <memory>

#include "cli/options/job_options.h"
#include "script/launch.h"
#include "search/source.h"

namespace memcast::cli {

using Words = std::vector<std::string>;

/// Takes what follows `--` off the arguments, unless that is one model file.
Words take_command(Words& arguments);

struct Subject {
  std::string model;
  Script script;
  std::function<std::unique_ptr<Source>()> open_module;  ///< Python's.

  /// Adds the model's argument, and the options that a file does not take.
  void add_to(CLI::App& command, Job& job);

  /// Takes what is only for model files off a command that has none.
  static void leave_out_files(CLI::App& command);

  [[nodiscard]] bool is_command() const { return !script.words.empty(); }

  [[nodiscard]] bool is_configuration() const;

  /// Throws BadInput unless there is exactly one of the two, and each option that was given is for that kind of job.
  void check(const CLI::App& command, const Job& job) const;

  /// What no output may overwrite.
  [[nodiscard]] Words files(const Job& job) const;

  /// The words of a command line that give it with these options.
  [[nodiscard]] Words with(Words options) const;

  /// Throws BadInput or CannotTell.
  [[nodiscard]] std::unique_ptr<Source> open(const Job& job) const;
};

}  // namespace memcast::cli
