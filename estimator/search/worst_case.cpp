#include "estimator/search/worst_case.h"

#include <algorithm>

#include "estimator/analysis/analyse.h"

namespace memcast {

Profile worst_profile(const Source& source, const Job& job, const std::function<void(const Recording&)>& watch) {
  const AllocatorSettings settings = parse_allocator_settings(job.allocator);
  std::optional<Profile> worst;
  std::vector<Assumption> assumptions;
  Bytes growth_per_step = 0;
  Course of_all{.covers_later_steps = true};
  const std::vector<Assumption> of_ways = source.record(job, [&](const std::shared_ptr<const Recording>& run) {
    if (watch) watch(*run);
    Profile profile = analyse(*run, job.card, settings, job.room());
    // A way that is not the worst may be higher than it looks, so its doubts count too.
    for (const Assumption& assumption : profile.assumptions) add_once(assumptions, assumption);
    growth_per_step = std::max(growth_per_step, profile.growth_per_step);
    of_all.is_cut_off = of_all.is_cut_off || profile.course.is_cut_off;
    of_all.covers_later_steps = of_all.covers_later_steps && !profile.grows_without_end();
    const auto badness = [](const Profile& each) { return std::pair(!each.fits(), each.peak.allocated); };
    if (!worst || badness(profile) > badness(*worst)) worst = std::move(profile);
  });
  if (!worst) throw std::logic_error("a source gave no recording");
  for (const Assumption& assumption : of_ways) add_once(assumptions, assumption);
  worst->assumptions = std::move(assumptions);
  worst->growth_per_step = growth_per_step;
  worst->course.is_cut_off = of_all.is_cut_off;
  worst->course.covers_later_steps = of_all.covers_later_steps;
  return std::move(*worst);
}

std::shared_ptr<const Recording> worst_recording(const Source& source, const Job& job) {
  std::shared_ptr<const Recording> worst;
  Bytes most = -1;
  std::ignore = source.record(job, [&](const std::shared_ptr<const Recording>& run) {
    const Bytes live = run->most_live_bytes(run->steps_run());
    if (live > most) std::tie(worst, most) = std::pair(run, live);
  });
  return worst;
}

}  // namespace memcast
