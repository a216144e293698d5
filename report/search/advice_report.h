// The answers of `memcast advise`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "report/profile/profile.h"
#include "report/text/style.h"

namespace memcast {

/// One thing that a user could do to a job.
struct Change {
  std::string name;
  std::vector<std::string> options;  ///< Words of the command line.
  std::string pytorch;               ///< The same in the user's own code.
  std::string cost;
};

/// The estimate of the job with some changes, on a card with room to spare.
struct Outcome {
  std::vector<Change> changes;
  Peak peak;
  Bytes need = 0;  ///< What is held against the budget.
  Confidence confidence = Confidence::kExact;
  std::string rejection;  ///< Why the model cannot run so. Then there are no figures.
};

struct AdviceReport {
  Bytes budget = 0;
  bool budget_is_usable_memory = false;  ///< Then the need is the reserved peak, and otherwise the device total.
  Outcome as_given;
  std::vector<Outcome> alternatives;  ///< One change each: the cheapest first, and those that save nothing last.
  Outcome plan;                       ///< The cheapest changes that fit, or else those that come closest.
  Profile profile;                    ///< Of the plan.
  std::vector<std::string> command;   ///< One that estimates the plan.
  /// Where the advice is for heavier choices than the defaults: that job, under the plan which suits the defaults.
  std::optional<HeavierJob> heavier;
  Bytes need_with_defaults = 0;  ///< Of the job as it was given.

  // Only for a script, which memcast cannot change.
  std::optional<std::string> cheapest_card;  ///< That it fits on as it is.
  std::vector<std::string> suggestions;      ///< From the contents of its peak. No run has confirmed them.

  [[nodiscard]] bool fits(const Outcome& outcome) const { return outcome.rejection.empty() && outcome.need <= budget; }
};

std::string render_terminal(const AdviceReport& report, Colour colour);
std::string render_json(const AdviceReport& report);

/// On one line, from the process that has tried them. A peak keeps only its sizes.
std::string to_message(const std::vector<Outcome>& outcomes);
std::vector<Outcome> outcomes_from_message(std::string_view message);

}  // namespace memcast
