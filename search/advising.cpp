#include "search/advising.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <ranges>

#include "search/remedies.h"
#include "search/script_advice.h"
#include "search/unstated.h"
#include "search/workers.h"
#include "search/worst_case.h"
#include "support/activity.h"

namespace memcast {
namespace {

// Memory settles within a few micro-batches, so the search runs no more. The plan is confirmed with all of them.
constexpr int kMicroBatchesInSearch = 3;

/// For each remedy, the number of its dose from 1 on, or 0 for none.
using Treatment = std::vector<std::size_t>;

class Advisor {
 public:
  Advisor(const Source& source, const Job& job, const AdviceOptions& options)
      : source_(source),
        job_(job),
        room_(job.memory() - (options.max_peak ? 0 : job.headroom_bytes())),
        remedies_(list_remedies(job, source.can_vary(), *worst_recording(source, job))) {
    std::erase_if(remedies_, [&](const Remedy& remedy) { return options.ruled_out.contains(remedy.kind); });
  }

  [[nodiscard]] Treatment none() const { return Treatment(remedies_.size()); }

  /// With all of its micro-batches.
  Outcome confirm(const Treatment& treatment) {
    const Job job = job_with(treatment);
    return job.step.accumulate > kMicroBatchesInSearch ? outcome_of(treatment, job) : sample(treatment);
  }

  /// On the job's own card.
  [[nodiscard]] Profile profile_of(const Treatment& treatment) const {
    return worst_profile(source_, job_with(treatment));
  }

  /// The heavier choices for which this plan would not do.
  [[nodiscard]] std::optional<Heavier> heavier_than(const Treatment& treatment, Bytes budget) const {
    Job job = job_with(treatment);
    job.usable_memory = kMostBytes;
    job.step.accumulate = std::min(job.step.accumulate, kMicroBatchesInSearch);
    const bool is_card = budget >= room_;  // Only a full card makes cuDNN fall back.
    return memcast::heavier_than(source_, job, [&](const Profile& profile) {
      return need_of(profile.peak) - (is_card ? profile.peak.spare_reserved : 0) <= budget;
    });
  }

  std::vector<Outcome> alternatives() {
    std::vector<std::pair<std::size_t, Outcome>> ranked;
    const Bytes as_given = sample(none()).need;
    for (std::size_t index = 0; index < remedies_.size(); ++index) {
      const Remedy& remedy = remedies_[index];
      Treatment alone = none();
      alone[index] = remedy.kind == RemedyKind::kSplit ? 1 : remedy.doses.size();
      const Outcome& outcome = sample(alone);
      const auto cost = static_cast<std::size_t>(std::max(remedy.kind, RemedyKind::kChannelsLast));
      ranked.emplace_back(takes_at_most(outcome, as_given - 1) ? cost : kRemedyKinds.size(), outcome);
    }
    std::ranges::stable_sort(ranked, {}, [](const auto& entry) { return std::pair(entry.first, entry.second.need); });
    const auto outcomes = std::views::values(ranked);
    return {outcomes.begin(), outcomes.end()};
  }

  /// Takes ever dearer remedies in full until the job fits, and then eases each as far as it can, the dearest first.
  Treatment plan(Bytes budget) {
    Treatment treatment = none();
    for (std::size_t index = 0; index < remedies_.size() && sample(treatment).need > budget; ++index) {
      Treatment stronger = treatment;
      // A model may refuse the strongest dose, as batch norm does a batch of one.
      stronger[index] = remedies_[index].doses.size();
      if (stronger[index] > 1 && !sample(stronger).rejection.empty()) --stronger[index];
      if (takes_at_most(sample(stronger), sample(treatment).need)) treatment = stronger;
    }
    const Bytes goal = std::max(budget, sample(treatment).need);
    for (std::size_t index = remedies_.size(); index-- > 0;) {
      Treatment milder = treatment;
      for (std::size_t least = 0; least < treatment[index];) {
        milder[index] = least == 0 ? 0 : (least + treatment[index]) / 2;
        if (takes_at_most(sample(milder), goal)) {
          treatment = milder;
        } else {
          least = milder[index] + 1;
        }
      }
    }
    return treatment;
  }

 private:
  static bool takes_at_most(const Outcome& outcome, Bytes bytes) {
    return outcome.rejection.empty() && outcome.need <= bytes;
  }

  [[nodiscard]] Bytes need_of(const Peak& peak) const { return job_.usable_memory ? peak.reserved : peak.device(); }

  [[nodiscard]] std::vector<const Dose*> doses_of(const Treatment& treatment) const {
    std::vector<const Dose*> doses;
    for (std::size_t index = 0; index < remedies_.size(); ++index) {
      if (treatment[index] > 0) doses.push_back(&remedies_[index].doses[treatment[index] - 1]);
    }
    return doses;
  }

  [[nodiscard]] Job job_with(const Treatment& treatment) const {
    Job job = job_;
    for (const Dose* dose : doses_of(treatment)) dose->apply(job);
    return job;
  }

  [[nodiscard]] std::vector<Change> changes_of(const Treatment& treatment) const {
    std::vector<Change> changes;
    for (const Dose* dose : doses_of(treatment)) changes.push_back(dose->change);
    return changes;
  }

  /// With room to spare, so that a plan counts on no cudaMalloc retry. But where only cuDNN's workspaces overfill the
  /// card, PyTorch takes smaller ones, and so the card itself decides.
  [[nodiscard]] Outcome outcome_of(const Treatment& treatment, Job job) const {
    job.usable_memory = kMostBytes;
    job.headroom = 0;
    Profile profile = worst_profile(source_, job);
    const Bytes excess = need_of(profile.peak) - room_;
    if (excess > 0 && excess <= profile.peak.spare_reserved) {
      job.usable_memory = profile.peak.reserved - excess;
      if (Profile full = worst_profile(source_, job); full.fits()) profile = std::move(full);
    }
    return {changes_of(treatment), profile.peak, need_of(profile.peak), profile.confidence()};
  }

  const Outcome& sample(const Treatment& treatment) {
    if (const auto known = samples_.find(treatment); known != samples_.end()) return known->second;
    Job job = job_with(treatment);
    const Activity activity(fmt::format("Trying plan {}", samples_.size() + 1));
    job.step.accumulate = std::min(job.step.accumulate, kMicroBatchesInSearch);
    try {
      return samples_[treatment] = outcome_of(treatment, job);
    } catch (const Error& error) {
      if (treatment == none()) throw;
      return samples_[treatment] = {.changes = changes_of(treatment), .rejection = error.what()};
    }
  }

  const Source& source_;
  Job job_;
  Bytes room_;  ///< Beyond it, cuDNN falls back. A budget below it changes nothing on the card.
  std::vector<Remedy> remedies_;
  std::map<Treatment, Outcome> samples_;
};

HeavierJob joined(const std::optional<HeavierJob>& earlier, HeavierJob later) {
  if (!earlier) return later;
  later.options.insert(later.options.begin(), earlier->options.begin(), earlier->options.end());
  later.light_options.insert(later.light_options.begin(), earlier->light_options.begin(), earlier->light_options.end());
  return later;
}

/// Nothing where they are not known.
using Alternatives = std::optional<std::vector<Outcome>>;

AdviceReport advise_with(const Source& source, const Job& job, const AdviceOptions& options,
                         const std::function<Alternatives()>& alternatives_as_given) {
  AdviceReport report{
      .budget = options.max_peak ? std::min(*options.max_peak, job.memory()) : job.memory() - job.headroom_bytes(),
      .budget_is_usable_memory = job.usable_memory.has_value()};
  // Each round states at least one more option, so there are few.
  for (Job stated = job;;) {
    Advisor advisor(source, stated, options);
    const Treatment plan = advisor.plan(report.budget);
    report.profile = advisor.profile_of(plan);
    report.plan = advisor.confirm(plan);
    const std::optional<Heavier> heavier = advisor.heavier_than(plan, report.budget);
    report.as_given = advisor.confirm(advisor.none());
    if (!heavier) {
      const Alternatives known = report.heavier ? std::nullopt : alternatives_as_given();
      report.alternatives = known ? *known : advisor.alternatives();
      break;
    }
    if (!report.heavier) report.need_with_defaults = report.as_given.need;
    report.heavier = joined(report.heavier, heavier->summary);
    heavier->state(stated.step);
  }
  if (!source.can_vary().step) add_advice_for_script(report, source, job);
  return report;
}

}  // namespace

AdviceReport advise(const Source& source, const Job& job, const AdviceOptions& options) {
  return advise_with(source, job, options, [] { return std::nullopt; });
}

AdviceReport advise_side_by_side(const OpenSource& open, const Job& job, const AdviceOptions& options) {
  Workers helper(1, [&]() -> Workers::Serve {
    std::ignore = std::freopen("/dev/null", "w", stderr);  // If it fails, this process tries the same and says why.
    return [&](std::size_t) { return to_message(Advisor(*open(), job, options).alternatives()); };
  });
  try {
    helper.start(0);
  } catch (const CannotTell&) {  // The helper only saves time.
    return advise(*open(), job, options);
  }
  return advise_with(*open(), job, options, [&]() -> Alternatives {
    try {
      const Activity activity("Trying each change alone");
      return outcomes_from_message(helper.next_result().second);
    } catch (const CannotTell&) {
      return std::nullopt;
    }
  });
}

}  // namespace memcast
