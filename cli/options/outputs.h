// The files that a command is asked to write.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "cli/common/command_line.h"
#include "report/chart.h"

namespace memcast::cli {

class Outputs {
 public:
  using Render = std::function<std::string()>;

  /// Adds an option that takes a file, or `-` for standard output.
  void offer(CLI::App& command, const std::string& flag, const std::string& help);

  /// Refuses destinations that would overwrite one of `inputs`, each other, a model or a baseline, or that have no
  /// folder.
  void check(const std::vector<std::string>& inputs) const;

  [[nodiscard]] bool wants(const std::string& flag) const { return !destinations_.at(flag).empty(); }

  /// Does nothing unless the flag was given.
  void deliver(const std::string& flag, const Render& render, const Console& console) const;

  /// Prints the report for people, unless a file goes to standard output.
  void show(const Render& render, const Console& console) const;

 private:
  std::map<std::string, std::string> destinations_;  ///< By flag.
};

/// The forms of a profile: the terminal's, --json, --csv, --html and --svg.
class ProfileOutputs : public Outputs {
 public:
  void offer_all(CLI::App& command);
  void offer_axis(CLI::App& command);
  void deliver_all(const Profile& profile, const Console& console) const;

 private:
  Axis axis_ = Axis::kPoints;
};

/// The same for a comparison, with the --tolerance that judges it.
class ComparisonOutputs : public Outputs {
 public:
  void offer_all(CLI::App& command);

  /// Ends the command with exit code 1 if the profiles differ.
  void judge(Profile a, Profile b, const Console& console) const;

 private:
  double tolerance_ = kDefaultTolerance;
};

}  // namespace memcast::cli
