// Reads a gate's configuration. Its keys are the command's options, so that both take the same.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

namespace memcast::cli {

struct GateConfig {
  /// The texts of each option, by its flag, such as `--max-peak`.
  using Options = std::map<std::string, std::vector<std::string>>;

  struct Job {
    std::string name;
    std::string model;
    std::vector<std::string> command;  ///< In place of a model. It starts in the file's folder.
    Options options;                   ///< Its own, over the defaults.
  };

  std::string baseline;
  std::vector<Job> jobs;  ///< At least one, each with a name of its own.
};

/// The name of the model's file, or of the command's script.
std::string usual_name(const std::string& model, const std::vector<std::string>& command);

/// Replaces an option's texts. Of those that give names their values, only the same names are replaced.
void overlay(std::vector<std::string>& texts, const std::vector<std::string>& newer);

/// Paths in the file are relative to it. `flags` are those that a job may have. Throws BadInput.
GateConfig read_gate_config(const std::filesystem::path& file, const std::vector<std::string>& flags);

}  // namespace memcast::cli
