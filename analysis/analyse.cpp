#include "analysis/analyse.h"

#include <fmt/format.h>

#include "analysis/card_replay.h"
#include "analysis/findings/findings.h"
#include "analysis/module_figures.h"
#include "analysis/peak_contents.h"
#include "analysis/readings.h"
#include "recording/curve.h"
#include "support/text.h"

namespace memcast {
namespace {

Peak describe_peak(const Recording& run, const CardReplay& replayed, const ReplayTarget& target) {
  const Replay& replay = replayed.figures;
  const Replay::Counters least = replayed.least.value_or(replay.peak);
  const Bytes search = std::min(replay.peak_in_search, replayed.usable);
  Peak peak{.allocated = replay.peak.allocated,
            .active = replay.peak_active,
            .reserved = replay.peak.reserved,
            .context = target.card.context,
            .nccl_allowance = target.room.nccl.value_or(0),
            .cudnn_search = search > replay.peak.allocated ? search : 0,
            .spare_allocated = std::max<Bytes>(replay.peak.allocated - least.allocated, 0),
            .spare_reserved = std::max<Bytes>(replay.peak.reserved - least.reserved, 0)};
  if (!run.trace.events.empty()) {
    peak.place = run.timeline.place_of(run.position_at(replay.peak_event));
    peak.operation = run.operator_at(replay.peak_event);
  }
  return peak;
}

OutOfMemory describe_failure(const Recording& run, const Replay::Failure& failure) {
  return {.place = run.timeline.place_of(run.position_at(failure.event)),
          .operation = run.operator_at(failure.event),
          .requested = failure.requested,
          .allocated = failure.counters.allocated,
          .reserved = failure.counters.reserved,
          .short_by = failure.short_by};
}

Setup describe_setup(const Recording& run, const ReplayTarget& target, Bytes usable) {
  Setup setup = setup_of(run.job);
  setup.steps = run.job.command.empty() ? run.steps_run() : run.course.steps_run;
  setup.workspaces = run.workspaces;
  setup.gpu = target.card.key;
  setup.torch = release_name(run.torch);
  setup.total_bytes = target.card.total;
  setup.usable_bytes = usable;
  setup.usable_given = target.room.usable.has_value();
  setup.headroom_bytes = target.room.headroom_bytes(target.card);
  if (!target.settings.text.empty()) setup.allocator = target.settings.text;
  return setup;
}

void add_what_is_not_modelled(Profile& profile, const ReplayTarget& target) {
  const std::string& recorded = profile.setup.torch;
  if (const std::string modelled = release_name(target.release.version); modelled != recorded) {
    profile.warnings.push_back(fmt::format("nobody has recorded PyTorch {}, so these figures are unchecked", recorded));
    profile.assumptions.push_back(
        {.text = fmt::format("PyTorch {}'s kernels and allocator are taken to be those of {}", recorded, modelled)});
  }
  for (const std::string& name : target.settings.not_modelled) {
    profile.assumptions.push_back(
        {.text = fmt::format("the allocator setting {} changes nothing: it is not modelled", name)});
  }
}

/// A script's own settings and memory fraction come before the user's.
ReplayTarget target_for(const Recording& run, const Card& card, const AllocatorSettings& settings, Room room) {
  room.nccl = room.nccl.value_or(run.nccl_allowance);
  if (!run.observed) return {card, release_for(run.torch), settings, room};
  if (const auto fraction = run.observed->memory_fraction)
    room.most = static_cast<Bytes>(*fraction * static_cast<double>(card.total));
  return {card, release_for(run.torch), parse_allocator_settings(bearing_settings(run.observed->settings)), room};
}

/// Where the allocator model differs from PyTorch's own counters, those win. Returns what then remains in doubt.
std::optional<Assumption> prefer_observed(CardReplay& replayed, const Recording::Observed& observed, const Trace& trace,
                                          const ReplayTarget& target) {
  Replay truth = as_observed(trace, observed.block_sizes, observed.reserved);
  replayed.retries += observed.retries;
  if (truth.peak.reserved <= replayed.usable) {
    replayed = {std::move(truth), replayed.usable, observed.retries, std::nullopt, replayed.least};
    return std::nullopt;
  }
  const bool is_modelled = target.settings.not_modelled.empty() &&
                           replay_on_card(trace, {target.card, target.release, target.settings, {.usable = kMostBytes}})
                                   .figures.after_event == truth.after_event;
  if (is_modelled) return std::nullopt;
  replayed.figures = std::move(truth);
  return Assumption{.text =
                        "memcast's model of the allocator differs from PyTorch's here, and only it tells what a full "
                        "card does. --enforce-limit lets PyTorch tell"};
}

std::optional<Bytes> need_if_expandable(const Trace& trace, ReplayTarget target) {
  if (std::exchange(target.settings.expandable_segments, true)) return std::nullopt;
  const CardReplay replayed = replay_on_card(trace, target);
  return replayed.failure ? replayed.usable + replayed.failure->short_by : replayed.figures.peak.reserved;
}

/// A server sizes itself by the card, and has met its limit on the null GPU. So its own start says whether it fits.
void take_servers_word(Profile& profile, const Serving& serving) {
  profile.serving = serving;
  profile.out_of_memory.reset();
  profile.findings.clear();
  for (LiveTensor& tensor : profile.alive_at_peak) tensor.cause.reset();
  // A cache that it maps itself counts with the context, and is not there when the allocator has most.
  Peak& peak = profile.peak;
  if (!serving.refusal) peak.context -= std::clamp<Bytes>(peak.device() - profile.setup.total_bytes, 0, peak.context);
}

}  // namespace

Replay modelled_replay(const Recording& run, const Card& bare_card, const AllocatorSettings& settings,
                       const Room& room) {
  Card card = bare_card;
  card.context += run.foreign_bytes;
  return replay_on_card(run.trace, target_for(run, card, settings, room)).figures;
}

Profile analyse(const Recording& run, const Card& bare_card, const AllocatorSettings& settings, const Room& room) {
  Card card = bare_card;
  card.context += run.foreign_bytes;
  const ReplayTarget target = target_for(run, card, settings, room);
  CardReplay replayed = replay_on_card(run.trace, target);
  const auto doubt = run.observed ? prefer_observed(replayed, *run.observed, run.trace, target) : std::nullopt;
  const auto& [figures, usable, retries, failure, least] = replayed;
  const std::vector<Reading> readings = read_after(run.events_at_mark, run, figures);
  Profile profile{.assumptions = run.assumptions,
                  .warnings = run.warnings,
                  .setup = describe_setup(run, target, usable),
                  .peak = describe_peak(run, replayed, target),
                  .malloc_retries = retries,
                  .phases = build_phases(run.timeline, readings),
                  .curve = build_curve(run.timeline, readings, run.job.step.boundaries),
                  .growth_per_step = run.growth_per_step,
                  .uses_bfloat16 = run.uses_bfloat16(),
                  .course = run.course,
                  .seat = run.seat};
  if (figures.fallbacks > 0) {
    profile.warnings.push_back(
        fmt::format("the card is so full that cuDNN falls back to a slower engine, with a smaller workspace, for {}",
                    count_of(figures.fallbacks, "kind") + " of call"));
  }
  if (run.course.is_shortened && !run.job.assumes_steady)
    profile.assumptions.push_back(doubt_of_shortening(run.course));
  if (room.usable > card.total && room.usable < kMostBytes && figures.peak_in_search > 0) {
    profile.assumptions.push_back({.text = "cudnn.benchmark tries only the engines that fit into this card, which is "
                                           "smaller than the usable memory"});
  }
  if (failure) profile.out_of_memory = describe_failure(run, *failure);
  explain_peak(profile, run, figures, alive_at_peak(run, figures),
               [&] { return need_if_expandable(run.trace, target); });
  if (run.dataflow) profile.modules = module_figures(run, run.job.step.boundaries);
  if (run.serving) take_servers_word(profile, *run.serving);
  if (doubt && !run.serving) profile.assumptions.push_back(*doubt);
  if (!run.observed) add_what_is_not_modelled(profile, target);
  return profile;
}

}  // namespace memcast
