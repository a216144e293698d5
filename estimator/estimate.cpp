#include "estimator/estimate.h"

#include <fmt/format.h>

#include <algorithm>

#include "estimator/allocator/replay.h"
#include "estimator/module_figures.h"
#include "estimator/peak_contents.h"
#include "estimator/phantom/torch_release.h"
#include "estimator/propagation.h"
#include "estimator/readings.h"
#include "estimator/worst_case.h"
#include "ir/program.h"
#include "step/curve.h"

namespace memcast {
namespace {

Peak describe_peak(const Propagation& run, const Replay& replay, const Card& card) {
  // With one stream, a released block is free at once, so active equals allocated.
  Peak peak{.allocated = replay.peak.allocated,
            .active = replay.peak.allocated,
            .reserved = replay.peak.reserved,
            .context = card.context,
            .cudnn_allowance = replay.cudnn_allowance};
  if (!run.trace.events.empty()) {
    const Vertex vertex = run.vertices_by_event[replay.peak_event];
    peak.place = run.place_of(vertex);
    peak.operation = run.dataflow.graph()[vertex].label();
  }
  return peak;
}

OutOfMemory describe_failure(const Propagation& run, const Replay::Failure& failure) {
  const Vertex vertex = run.vertices_by_event[failure.event];
  return {.place = run.place_of(vertex),
          .operation = run.dataflow.graph()[vertex].label(),
          .requested = run.trace.events[failure.event].bytes,
          .allocated = failure.counters.allocated,
          .reserved = failure.counters.reserved,
          .short_by = failure.short_by};
}

void name_release(Profile& profile) {
  const std::string& linked = profile.setup.torch = linked_release_name();
  const std::string modelled = modelled_release().name();
  if (linked == modelled) return;
  profile.warnings.push_back(fmt::format("nobody has recorded PyTorch {}, so these figures are unchecked", linked));
  profile.assumptions.push_back(
      {.text = fmt::format("PyTorch {}'s kernels and allocator are taken to be those of {}", linked, modelled)});
}

Profile profile_of(const Propagation& run, const Job& job) {
  const Card& card = job.card;
  Profile profile = run.profile;
  profile.setup.gpu = card.key;
  profile.setup.total_bytes = card.total;
  profile.setup.headroom_bytes = job.headroom_bytes();
  name_release(profile);

  AllocatorSettings settings = parse_allocator_settings(job.allocator);
  settings.prefers_oldest_segment = modelled_release().prefers_oldest_segment;
  for (const std::string& name : settings.not_modelled) {
    profile.assumptions.push_back(
        {.text = fmt::format("the allocator setting {} changes nothing: it is not modelled", name)});
  }

  // A job that runs out of memory keeps the figures of this replay, which has no limit.
  Replay figures = replay(run.trace, settings);
  profile.setup.usable_bytes = std::max<Bytes>(
      job.usable_memory.value_or(card.total - card.context - figures.cudnn_allowance) - job.headroom_bytes(), 0);
  if (figures.peak.reserved > profile.setup.usable_bytes) {
    Replay limited = replay(run.trace, settings, profile.setup.usable_bytes);
    profile.malloc_retries = limited.failure ? limited.failure->retries : limited.retries;
    if (limited.failure) {
      profile.out_of_memory = describe_failure(run, *limited.failure);
    } else {
      limited.cudnn_allowance = figures.cudnn_allowance;  // The one that the limit was set by.
      figures = std::move(limited);
    }
  }

  const std::vector<Reading> readings = read_at_marks(run, figures);
  profile.peak = describe_peak(run, figures, card);
  profile.phases = build_phases(run.timeline, readings);
  profile.curve = build_curve(run.timeline, readings, job.step.boundaries);
  profile.modules = module_figures(run, job.step.boundaries);
  profile.alive_at_peak = alive_at_peak(run, figures);
  return profile;
}

}  // namespace

Estimator::Estimator(const std::filesystem::path& model, const Workload& workload)
    : program_(std::make_shared<Program>(load_program(model, {.method = workload.method,
                                                              .limits = workload.limits,
                                                              .keep_names = workload.step.runtime == Runtime::kEager,
                                                              .keep_arguments = !workload.step.checkpoint.empty()}))) {}

Profile estimate(const std::filesystem::path& model, const Job& job) { return Estimator(model, job).estimate(job); }

Profile Estimator::estimate(const Job& job) const {
  return worst_case(*program_, job, [&](const Propagation& run) { return profile_of(run, job); });
}

}  // namespace memcast
