#include "search/plan/planning.h"

#include <fmt/format.h>

#include <cmath>
#include <list>

#include "recording/recording.h"
#include "search/plan/time_bound.h"
#include "search/sizes/sizing.h"
#include "search/workers.h"
#include "search/worst_case.h"
#include "support/activity.h"

namespace memcast {
namespace {

/// The largest that fits, or else the smallest that runs.
std::int64_t best_batch(const Source& source, const Job& job) {
  const FitReport found = fit(source, job);
  return found.largest.value_or(std::ranges::find(found.trials, "", &Trial::rejection)->size);
}

PlannedLayout run(const Source& source, const Candidate& candidate, const PlanRequest& request) {
  PlannedLayout layout{candidate.values};
  Job job = candidate.job;
  try {
    if (candidate.searches_batch)
      layout.values.emplace_back("B", std::to_string(job.inputs.dimensions["B"] = best_batch(source, candidate.job)));
    layout.command = request.command_of(job);
    Job bare = job;  // Headroom changes what a full card reserves, and `estimate` has none.
    bare.headroom = 0;
    std::map<int, Work> work;
    Profile profile =
        worst_profile(source, bare, [&](const Recording& each) { work.try_emplace(each.seat.rank, each.work); });
    const bool is_close = profile.peak.reserved > profile.setup.usable_bytes - job.headroom_bytes();
    layout.fits = profile.fits() && !profile.grows_without_end() && (!is_close || worst_profile(source, job).fits());
    layout.needs_retries = layout.fits && (is_close || profile.malloc_retries > 0);
    layout.bound = time_bound(work, request.rates);
    layout.profile = std::move(profile);
  } catch (const Error& error) {
    layout.rejection = error.what();
    layout.cannot_tell = dynamic_cast<const CannotTell*>(&error) != nullptr;
  }
  return layout;
}

Results run_all(const PlanRequest& request, std::vector<SkippedLayout>& skipped) {
  const auto& [all, take_same_data, reason_to_skip] = request.candidates;
  Workers workers(request.most_at_once, [&]() -> Workers::Serve {
    return [&, source = std::shared_ptr(request.open())](std::size_t number) {
      return to_message(run(*source, request.candidates.all[number], request));
    };
  });
  std::list<std::size_t> waiting;
  for (std::size_t number = 0; number < all.size(); ++number) waiting.push_back(number);
  Results results;
  for (;;) {
    for (auto next = waiting.begin(); next != waiting.end() && workers.has_room();) {
      const bool is_wanted = reason_to_skip(*next, results).empty();
      if (is_wanted) workers.start(*next);
      next = is_wanted ? waiting.erase(next) : std::next(next);
    }
    if (workers.running() == 0) break;
    std::optional<Activity> activity(std::in_place,
                                     fmt::format("Layouts: {} done, {} running", results.size(), workers.running()));
    const auto [number, message] = workers.next_result();
    activity.reset();
    request.on_result(results[number] = layout_from_message(message));
  }
  for (const std::size_t number : waiting) skipped.push_back({all[number].values, reason_to_skip(number, results)});
  return results;
}

/// Of layouts with the same bound, the one that sends less leaves more room for overlap. Then the one that does more in
/// a step comes first, as larger kernels run better.
void rank(std::vector<PlannedLayout>& layouts, bool take_same_data) {
  const auto data_of = [&](const PlannedLayout& each) { return take_same_data ? 1 : each.bound.forward_operations; };
  const auto for_its_data = [&](const PlannedLayout& each, double seconds) {
    constexpr double kStepsInFactorOfE = 1000;  // What differs by less is a tie.
    return data_of(each) > 0 && seconds > 0 ? std::round(kStepsInFactorOfE * std::log(seconds / data_of(each)))
                                            : -HUGE_VAL;
  };
  std::ranges::stable_sort(layouts, {}, [&](const PlannedLayout& each) {
    const TimeBound& bound = each.bound;
    return std::tuple(!each.fits, !each.profile, data_of(each) == 0, for_its_data(each, bound.seconds()),
                      for_its_data(each, bound.within_machine + bound.between_machines), -data_of(each),
                      each.profile ? each.profile->setup.accumulate : 0,
                      each.profile ? each.profile->peak.reserved : 0);
  });
  const double data_of_best = data_of(layouts.front());
  for (PlannedLayout& each : layouts)
    each.time_for_same_data = data_of(each) > 0 ? each.bound.seconds() * data_of_best / data_of(each) : 0;
}

}  // namespace

PlanReport plan(const PlanRequest& request) {
  const Job& job = request.candidates.all.front().job;
  PlanReport report{request.job, job.card.key, job.headroom, request.rates.within_machine,
                    request.rates.between_machines};
  for (auto& [number, layout] : run_all(request, report.skipped)) report.layouts.push_back(std::move(layout));
  rank(report.layouts, request.candidates.take_same_data);
  return report;
}

}  // namespace memcast
