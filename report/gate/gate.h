// Judges predicted peaks against budgets and a baseline. docs/gate.md gives the rules.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "report/gate/baseline.h"
#include "report/text/style.h"

namespace memcast {

enum class Metric : std::uint8_t { kAllocated, kReserved, kDevice };

inline constexpr auto kMetrics = std::to_array<Named<Metric>>(
    {{"allocated", Metric::kAllocated}, {"reserved", Metric::kReserved}, {"device", Metric::kDevice}});

/// Bytes, or a share of the card.
using Budget = std::variant<Bytes, double>;

/// Takes `8GiB` or `90%`. Throws BadInput.
Budget parse_budget(std::string_view text);

struct GateRules {
  std::optional<Budget> max_peak;
  std::optional<double> max_growth;  ///< With a baseline, none is allowed by default.
  std::optional<Metric> metric;      ///< By default `device` for the budget, and `allocated` for growth.
  std::optional<std::int64_t> min_kv_tokens;
  bool allow_approximate = false;
  bool is_allocator_inherited = false;  ///< Then it may be held against a baseline that has no such settings.
};

/// From best to worst. The worst of a run's jobs is the run's.
enum class GateStatus : std::uint8_t { kPassed, kCannotTell, kFailed, kError };

struct GateCheck {
  enum class Kind : std::uint8_t { kFit, kBudget, kGrowth, kSetupChanged, kNoBaseline, kKvTokens, kKvTokensFall };

  Kind kind = Kind::kFit;
  bool passed = false;
  Metric metric = Metric::kReserved;
  Bytes value = 0;  ///< These three count tokens, in a check of those.
  Bytes limit = 0;
  Bytes baseline = 0;
};

struct GatedJob {
  std::string name;
  GateStatus status = GateStatus::kPassed;
  std::optional<Profile> profile;
  std::vector<std::string> trouble;  ///< Without a profile: the cause, and the next step.
  std::vector<GateCheck> checks;
  std::vector<SetupChange> setup_changes;
  std::vector<Share<Category>> category_changes;  ///< At the peak, from the baseline. The largest comes first.
  std::vector<ModuleShare> module_changes;
  bool is_too_rough = false;  ///< The estimate is approximate, and the rules do not allow that.

  [[nodiscard]] const GateCheck* failed(GateCheck::Kind kind) const;
};

/// Whether the job fits its card, and is within its budget.
bool is_within_limits(const Profile& profile, const GateRules& rules);

/// Holds the job against the entry of its name, if there is a baseline.
GatedJob gate(std::string name, Profile profile, const GateRules& rules, const Baseline* baseline);

struct GateReport {
  std::vector<GatedJob> jobs;
  std::vector<std::string> accept;  ///< Commands and edits that would accept the failures.
  std::string note;

  [[nodiscard]] GateStatus status() const;
};

std::string render_terminal(const GateReport& report, Colour colour);
std::string render_markdown(const GateReport& report);
std::string render_json(const GateReport& report);

}  // namespace memcast
