// The answers of `memcast plan`. docs/plan.md explains the bound.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report/profile/profile.h"
#include "report/text/summary.h"

namespace memcast {

/// The least time in which a card could do the work that was counted for one step. Times are in seconds.
struct TimeBound {
  double arithmetic = 0;
  double awaited = 0;  ///< Transfers that the arithmetic waits for.
  double within_machine = 0;
  double between_machines = 0;
  double idle_share = 0;  ///< Of a pipeline's stage.
  double operations = 0;
  double forward_operations = 0;  ///< They stand for the data that a card takes in a step.

  [[nodiscard]] double seconds() const {
    return std::max({arithmetic + awaited, within_machine, between_machines}) / (1 - idle_share);
  }

  [[nodiscard]] bool is_set_by_links() const {
    return std::max(within_machine, between_machines) > arithmetic + awaited;
  }
};

/// By name, in the order in which they are shown.
using LayoutValues = std::vector<std::pair<std::string, std::string>>;

struct PlannedLayout {
  LayoutValues values;
  bool fits = false;               ///< With the headroom.
  bool needs_retries = false;      ///< It leaves the headroom only if the allocator gives back its cache.
  std::optional<Profile> profile;  ///< As `estimate` gives it. There is none if the job was refused.
  std::string rejection;
  bool cannot_tell = false;  ///< The rejection is memcast's, and not the job's.
  TimeBound bound;
  double time_for_same_data = 0;  ///< The bound, scaled to the data of the best layout's step. Zero without arithmetic.
  std::string command;            ///< That repeats its estimate.

  /// What it needs, as the headline of its estimate has it.
  [[nodiscard]] Bytes memory() const;
};

struct SkippedLayout {
  LayoutValues values;
  std::string reason;
};

struct PlanReport {
  std::string job;
  std::string gpu;
  double headroom = 0;
  double link_bandwidth = 0;  ///< In bytes a second, as the next.
  double network_bandwidth = 0;
  std::vector<PlannedLayout> layouts;  ///< The best first.
  std::vector<SkippedLayout> skipped;
};

/// `TP=2 B=8`.
std::string describe(const LayoutValues& values);

/// One line, for a layout that has just been run.
std::string describe(const PlannedLayout& layout);

Verdict verdict_of(const PlanReport& report);
Table layouts_table(const PlanReport& report);
Table method_table(const PlanReport& report);

std::string render_terminal(const PlanReport& report, Colour colour);
std::string render_json(const PlanReport& report);

/// For the process that has run it to hand it on.
std::string to_message(const PlannedLayout& layout);
PlannedLayout layout_from_message(std::string_view message);

}  // namespace memcast
