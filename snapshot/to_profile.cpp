#include "snapshot/to_profile.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/findings/findings.h"
#include "analysis/peak_contents.h"
#include "analysis/readings.h"
#include "search/worst_case.h"
#include "snapshot/roles.h"
#include "support/errors.h"

namespace memcast {
namespace {

/// A snapshot's one module is only a stand-in.
Place place_at(const Recording& run, std::size_t event) {
  const Position& position = run.position_at(event);
  return {.step = position.step, .phase = position.phase};
}

/// A snapshot has no module boundaries. So the curve has a point for each few events, and at the end of each phase.
std::vector<CurvePoint> curve_of(const History& history, const Replay& replay) {
  constexpr std::size_t kPoints = 2000;
  const Recording& run = history.run;
  const std::size_t count = run.trace.events.size();
  const std::size_t stride = 1 + (count / kPoints);
  const auto ends_phase = [&](std::size_t end) {
    return end == count || run.position_at(end).phase != run.position_at(end - 1).phase;
  };
  const bool has_few_phases = run.timeline.marks.size() < kPoints;
  std::vector<std::size_t> ends;
  for (std::size_t end = 1; end <= count; ++end) {
    if (end % stride == 0 || end == count || (has_few_phases && ends_phase(end))) ends.push_back(end);
  }
  std::vector<CurvePoint> curve;
  for (const Reading& reading : read_after(ends, run, replay)) {
    const std::size_t end = ends[curve.size()];
    CurvePoint& point = curve.emplace_back(CurvePoint{.place = place_at(run, end - 1),
                                                      .edge = ends_phase(end) ? Edge::kEnd : Edge::kAfter,
                                                      .peak_allocated = reading.peak_allocated,
                                                      .peak_reserved = reading.peak_reserved,
                                                      .allocated = reading.allocated,
                                                      .by_category = reading.by_category});
    for (std::size_t number = 0; number < point.by_category.size(); ++number)
      point.model += is_model_data(static_cast<Category>(number)) ? point.by_category.at(number) : 0;
    if (!history.seconds.empty()) point.seconds = history.seconds[end - 1];
  }
  return curve;
}

/// The card is known only from a failure: it had what was reserved then, and what was free.
void note_failure(Profile& profile, OutOfMemory failure) {
  const bool was_limited =
      failure.free_on_card > failure.requested + (20 * kMiB);  // The largest rounding of a segment.
  if (was_limited)
    profile.warnings.emplace_back("the card had room for the request that failed, so a memory fraction refused it");
  const Bytes free = was_limited ? 0 : failure.free_on_card;
  profile.setup.usable_bytes = failure.reserved + free;
  profile.setup.usable_given = true;
  failure.short_by = std::max<Bytes>(failure.requested - free, 1);
  profile.out_of_memory = std::move(failure);
}

std::optional<Bytes> need_if_expandable(const History& history, AllocatorSettings settings, const Profile& profile) {
  if (std::exchange(settings.expandable_segments, true)) return std::nullopt;
  if (!history.failure) return replay(history.run.trace, settings).peak.reserved;
  Trace trace = history.run.trace;
  trace.events.push_back(
      {Trace::Action::kAllocate, std::max<Bytes>(history.failure->requested, 1), history.origins.size()});
  const Replay replayed = replay(trace, settings, profile.setup.usable_bytes);
  return replayed.failure ? profile.setup.usable_bytes + replayed.failure->short_by : replayed.peak.reserved;
}

/// It is in no peak, since it was never allocated.
void add_failed_request(Profile& profile, const OutOfMemory& failure) {
  if (failure.requested < failure.allocated / 2) return;
  const auto place = std::ranges::find_if(profile.findings, [&](const Finding& each) {
    return each.cause == Cause::kCategory || (each.cause != Cause::kUnused && each.bytes < failure.requested / 2) ||
           (each.cause == Cause::kUnused && each.bytes < failure.short_by);
  });
  profile.findings.insert(place,
                          {.cause = Cause::kLargeResult,
                           .bytes = failure.requested,
                           .text = fmt::format("The request that failed is large by itself{}.",
                                               failure.operation.empty() ? "" : ": a result of " + failure.operation),
                           .fix = "Make it narrower, or compute it for a part of the rows at a time.",
                           .source = failure.source});
  profile.findings.resize(std::min(profile.findings.size(), kMostFindings));
}

Profile profile_of(const History& history, const AllocatorSettings& settings) {
  const Recording& run = history.run;
  const Replay replayed = as_observed(run.trace, history.observed.block_sizes, history.observed.reserved);
  Profile profile{.kind = Kind::kSnapshot,
                  .warnings = run.warnings,
                  .peak = {.allocated = replayed.peak.allocated,
                           .active = replayed.peak_active,
                           .reserved = replayed.peak.reserved},
                  .curve = curve_of(history, replayed)};
  if (!run.trace.events.empty()) {
    profile.peak.place = place_at(run, replayed.peak_event);
    if (run.operator_at(replayed.peak_event) != kUnnamedNode)
      profile.peak.operation = run.operator_at(replayed.peak_event);
  }
  if (history.failure) note_failure(profile, *history.failure);
  std::vector<Alive> alive = alive_at_peak(run, replayed);
  for (auto& [storage, tensor] : alive) {
    tensor.module.reset();
    if (!run.labels[storage].role && !run.labels[storage].is_collected) tensor.kept_by.clear();
  }
  explain_peak(profile, run, replayed, std::move(alive),
               [&] { return need_if_expandable(history, settings, profile); });
  if (profile.out_of_memory) add_failed_request(profile, *profile.out_of_memory);
  return profile;
}

AllocatorSettings settings_of(const Snapshot& snapshot, const Snapshot::Card& card, const std::string& name) try {
  AllocatorSettings settings = parse_allocator_settings(bearing_settings(snapshot.settings));
  settings.expandable_segments |= std::ranges::any_of(card.segments, &Snapshot::Segment::is_expandable);
  return settings;
} catch (const BadInput& error) {
  throw BadInput(fmt::format("in {}, {}", name, error.what()), "Check that it is the right file.");
}

}  // namespace

Profile profile_of(const Snapshot& snapshot, const std::string& name) {
  Stacks stacks;
  const std::vector<Origin> origins = origins_of(snapshot, stacks);
  std::vector<Profile> profiles;
  for (int number = 0; const Snapshot::Card& card : snapshot.cards) {
    const Seat seat{.card = number++};
    if (card.events.empty() && card.segments.empty()) continue;
    const AllocatorSettings settings = settings_of(snapshot, card, name);
    History history = history_of(card, origins, stacks, settings);
    infer_roles(history);
    Profile& profile = profiles.emplace_back(profile_of(history, settings));
    profile.seat = seat;
    profile.setup.model = name;
    if (!settings.text.empty()) profile.setup.allocator = settings.text;
    if (snapshot.is_predicted) profile.warnings.emplace_back("it is a prediction of memcast's, and from no card");
    if (stacks.frames().empty()) profile.warnings.emplace_back("it has no stacks, so no block has a line");
  }
  if (profiles.empty()) {
    throw BadInput(name + " is a snapshot of a process that had no memory on a GPU",
                   "Write it after the job has run, in the process that ran it.");
  }
  if (profiles.size() == 1) profiles.front().seat = {};
  return worst_of(std::move(profiles));
}

}  // namespace memcast
