#include "estimator/analysis/analyse.h"

#include <fmt/format.h>

#include "estimator/analysis/card_replay.h"
#include "estimator/analysis/module_figures.h"
#include "estimator/analysis/peak_contents.h"
#include "estimator/analysis/readings.h"
#include "recording/curve.h"

namespace memcast {
namespace {

Peak describe_peak(const Recording& run, const Replay& replay, const Card& card) {
  // With one stream, a released block is free at once, so active equals allocated.
  Peak peak{.allocated = replay.peak.allocated,
            .active = replay.peak.allocated,
            .reserved = replay.peak.reserved,
            .context = card.context,
            .cudnn_allowance = replay.cudnn_allowance};
  if (!run.trace.events.empty()) {
    peak.place = run.timeline.place_of(run.position_at(replay.peak_event));
    peak.operation = run.operator_at(replay.peak_event);
  }
  return peak;
}

OutOfMemory describe_failure(const Recording& run, const Replay::Failure& failure) {
  return {.place = run.timeline.place_of(run.position_at(failure.event)),
          .operation = run.operator_at(failure.event),
          .requested = run.trace.events[failure.event].bytes,
          .allocated = failure.counters.allocated,
          .reserved = failure.counters.reserved,
          .short_by = failure.short_by};
}

Setup describe_setup(const Recording& run, const ReplayTarget& target, Bytes usable) {
  Setup setup = setup_of(run.job);
  setup.steps = run.steps_run();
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

}  // namespace

Profile analyse(const Recording& run, const Card& card, const AllocatorSettings& settings, const Room& room) {
  const ReplayTarget target{card, release_for(run.torch), settings, room};
  const auto [figures, usable, retries, failure] = replay_on_card(run.trace, target);
  const std::vector<Reading> readings = read_at_marks(run, figures);
  Profile profile{.assumptions = run.assumptions,
                  .warnings = run.warnings,
                  .setup = describe_setup(run, target, usable),
                  .peak = describe_peak(run, figures, card),
                  .malloc_retries = retries,
                  .phases = build_phases(run.timeline, readings),
                  .curve = build_curve(run.timeline, readings, run.job.step.boundaries),
                  .alive_at_peak = alive_at_peak(run, figures),
                  .growth_per_step = run.growth_per_step};
  if (failure) profile.out_of_memory = describe_failure(run, *failure);
  if (run.dataflow) profile.modules = module_figures(run, run.job.step.boundaries);
  add_what_is_not_modelled(profile, target);
  return profile;
}

}  // namespace memcast
