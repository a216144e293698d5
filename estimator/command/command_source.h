#pragma once

#include <deque>

#include "estimator/command/launch.h"
#include "estimator/search/source.h"

namespace memcast {

/// The script with each `{NAME}` of the job's dimensions filled in. Throws UnknownDimension if `{B}` has no value.
Script filled_in(Script script, const Job& job);

/// Records a command on the null GPU.
class CommandSource final : public Source {
 public:
  explicit CommandSource(Script script) : script_(std::move(script)) {}

  [[nodiscard]] Freedom can_vary() const override;
  [[nodiscard]] std::vector<Assumption> record(const Job& job, const Take& take) const override;

 private:
  using Recordings = std::vector<std::shared_ptr<const Recording>>;

  [[nodiscard]] Recordings run(const Script& script, const Job& job) const;

  Script script_;
  mutable std::deque<std::pair<std::string, Recordings>> latest_;  ///< A search asks for some runs again.
  mutable std::vector<BadInput> failures_;
  mutable bool has_worked_ = false;
};

}  // namespace memcast
