#pragma once

#include "script/recent_runs.h"

namespace memcast {

bool has_placeholder(const Script& script, const std::string& name);

/// The script with each `{NAME}` of the job's values and dimensions filled in. Throws UnknownDimension if `{B}` or
/// `{N}` has no value.
Script filled_in(Script script, const Job& job);

/// Records a command on the null GPU.
class CommandSource final : public Source {
 public:
  explicit CommandSource(Script script) : script_(std::move(script)) {}

  [[nodiscard]] Freedom can_vary() const override;
  [[nodiscard]] bool counts_cards(const Job& /*job*/, const std::string& dimension) const override {
    return dimension == "N";
  }
  [[nodiscard]] std::vector<Assumption> record(const Job& job, const Take& take) const override;

 private:
  Script script_;
  mutable RecentRuns runs_;
};

}  // namespace memcast
