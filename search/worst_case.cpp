#include "search/worst_case.h"

#include <algorithm>
#include <map>

#include "analysis/analyse.h"

namespace memcast {

namespace {

/// Of two profiles, the one to show. A gate judges each figure on its own, so each is the higher of the two. One that
/// is not the worse may be higher than it looks, so its doubts count too.
Profile worse_of(Profile one, Profile other) {
  const auto badness = [](const Profile& each) { return std::pair(!each.fits(), each.peak.allocated); };
  std::vector<Assumption> assumptions = one.assumptions;
  for (const Assumption& assumption : other.assumptions) add_once(assumptions, assumption);
  const bool covers_later_steps = !one.grows_without_end() && !other.grows_without_end();
  if (badness(other) > badness(one)) std::swap(one, other);
  // The steps are counted once, for the run that is shown.
  if (const std::string count = doubt_of_shortening(other.course).text;
      one.course.is_shortened && count != doubt_of_shortening(one.course).text)
    std::erase_if(assumptions, [&](const Assumption& each) { return each.text == count; });
  one.assumptions = std::move(assumptions);
  for (const std::string& warning : other.warnings) {
    if (std::ranges::find(one.warnings, warning) == one.warnings.end()) one.warnings.push_back(warning);
  }
  one.peak.active = std::max(one.peak.active, other.peak.active);
  const Bytes device = std::max(one.peak.device(), other.peak.device());
  if (other.peak.device() > one.peak.device()) {
    one.peak.context = other.peak.context;
    one.peak.nccl_allowance = other.peak.nccl_allowance;
  }
  const Bytes least_allocated = std::max(one.peak.least_allocated(), other.peak.least_allocated());
  const Bytes least_reserved =
      std::max(one.peak.reserved - one.peak.spare_reserved, other.peak.reserved - other.peak.spare_reserved);
  one.peak.reserved = std::max(one.peak.reserved, other.peak.reserved);
  one.peak.spare_allocated = std::max<Bytes>(one.peak.allocated - least_allocated, 0);
  one.peak.spare_reserved = one.peak.reserved - least_reserved;
  one.peak.cudnn_search = std::max(one.peak.cudnn_search, other.peak.cudnn_search);
  one.malloc_retries = std::max(one.malloc_retries, other.malloc_retries);
  one.uses_bfloat16 = one.uses_bfloat16 || other.uses_bfloat16;
  if (!one.setup.workspaces) one.setup.workspaces = other.setup.workspaces;
  // One rank's reserved memory and another's allowance are never on one card.
  one.peak.nccl_allowance = std::max<Bytes>(device - one.peak.reserved - one.peak.context, 0);
  one.growth_per_step = std::max(one.growth_per_step, other.growth_per_step);
  one.course.is_cut_off = one.course.is_cut_off || other.course.is_cut_off;
  one.course.covers_later_steps = covers_later_steps;
  return one;
}

}  // namespace

Profile worst_of(std::vector<Profile> scenarios_and_ranks) {
  std::map<Seat, Profile> seats;
  for (Profile& profile : scenarios_and_ranks) {
    const auto [known, is_first] = seats.try_emplace(profile.seat, std::move(profile));
    // NOLINTNEXTLINE(bugprone-use-after-move): it has been moved only if it is the first.
    if (!is_first) known->second = worse_of(std::move(known->second), std::move(profile));
  }
  if (seats.empty()) throw std::logic_error("a source gave no recording");
  std::vector<RankFigures> ranks;
  std::vector<std::shared_ptr<const Profile>> profiles;
  std::optional<Profile> worst;
  for (auto& [seat, profile] : seats) {
    if (!profile.setup.command.empty() || seat != Seat()) ranks.push_back({seat, profile.peak, profile.fits()});
    if (seats.size() > 1) profiles.push_back(std::make_shared<Profile>(profile));
    worst = worst ? worse_of(std::move(*worst), std::move(profile)) : std::move(profile);
  }
  Profile whole = std::move(worst).value_or(Profile());
  whole.ranks = std::move(ranks);
  whole.profiles_of_ranks = std::move(profiles);
  return whole;
}

Profile worst_profile(const Source& source, const Job& job, const std::function<void(const Recording&)>& watch) {
  const AllocatorSettings settings = parse_allocator_settings(job.allocator);
  std::vector<Profile> profiles;
  const std::vector<Assumption> of_scenarios = source.record(job, [&](const std::shared_ptr<const Recording>& run) {
    if (watch) watch(*run);
    profiles.push_back(analyse(*run, job.card, settings, job.room()));
  });
  Profile worst = worst_of(std::move(profiles));
  for (const Assumption& assumption : of_scenarios) add_once(worst.assumptions, assumption);
  return worst;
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
