#pragma once

#include <memory>
#include <set>

#include "script/script_process.h"

namespace memcast {

/// Importing its libraries takes most of a short script's time, and a search runs the script at many sizes. So a warm
/// process imports them once, and later runs are its forks.
///
/// That changes the order in which things happen. So a fork must first repeat the first run, allocation for allocation.
/// Whatever fails in a fork is run again from a cold start.
class WarmStart {
 public:
  ScriptRun run(const Script& script, const Job& job, const RunSettings& settings);

  /// Whether the script has needed the stand-in for flash_attn, so that no later size need fail without it first.
  [[nodiscard]] bool has_stood_in() const { return has_stood_in_; }

 private:
  struct FirstRun {
    Script script;
    Variables variables;
    std::string imports;
    std::multiset<std::vector<std::int64_t>> allocations;
  };

  std::optional<ScriptRun> run_warm(const Script& script, const Job& job, const RunSettings& settings);

  std::optional<FirstRun> first_;
  bool is_tried_ = false;
  bool has_stood_in_ = false;
  std::unique_ptr<ScriptProcess> warm_;
};

}  // namespace memcast
