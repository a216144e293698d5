#include "estimator/estimate.h"

#include <fmt/format.h>

#include <algorithm>

#include "estimator/allocator/replay.h"
#include "estimator/card_replay.h"
#include "estimator/module_figures.h"
#include "estimator/peak_contents.h"
#include "estimator/phantom/torch_release.h"
#include "estimator/propagation.h"
#include "estimator/readings.h"
#include "estimator/worst_case.h"
#include "ir/program.h"
#include "step/curve.h"
#include "step/plan.h"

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

  profile.setup.cudnn = job.cudnn;
  for (const std::string& name : parse_allocator_settings(job.allocator).not_modelled) {
    profile.assumptions.push_back(
        {.text = fmt::format("the allocator setting {} changes nothing: it is not modelled", name)});
  }

  const auto [figures, usable, retries, failure] = replay_on_card(run.trace, job);
  profile.setup.usable_bytes = usable;
  profile.malloc_retries = retries;
  if (failure) profile.out_of_memory = describe_failure(run, *failure);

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
    : model_(model), workload_(workload) {
  (void)program();
}

const Program& Estimator::program_for(const StepOptions& step) const {
  Workload workload = workload_;
  workload.step = step;
  LoadOptions options = load_options_for(workload);
  options.mark_modules = true;
  auto& program = programs_[{options.keep_names, options.keep_arguments, options.stands_for_python}];
  if (!program) program = std::make_shared<Program>(load_program(model_, options));
  return *program;
}

Profile Estimator::estimate_as_stated(const Job& job) const {
  return worst_case(program_for(job.step), job, [&](const Propagation& run) { return profile_of(run, job); });
}

std::pair<Profile, std::optional<Heavier>> Estimator::judge(const Job& job, const Passes& passes) const {
  Leeway leeway;
  Profile profile = worst_case(program_for(job.step), job, [&](const Propagation& run) {
    leeway.widen_for(run);
    return profile_of(run, job);
  });
  auto heavier = find_heavier(job, profile, leeway, passes, [&](const Job& heavy) {
    try {
      return estimate_as_stated(heavy);
    } catch (const BadInput&) {
      if (heavy.step.loss == job.step.loss) throw;
      Job without_loss = heavy;  // No job has a loss that PyTorch refuses for this output.
      without_loss.step.loss = job.step.loss;
      return estimate_as_stated(without_loss);
    }
  });
  return {std::move(profile), std::move(heavier)};
}

Profile Estimator::estimate(const Job& job, const Passes& passes) const {
  auto [profile, heavier] = judge(job, passes);
  if (heavier) profile.heavier = heavier->summary;
  return std::move(profile);
}

std::optional<Heavier> Estimator::heavier_than(const Job& job, const Passes& passes) const {
  return judge(job, passes).second;
}

Profile estimate(const std::filesystem::path& model, const Job& job) { return Estimator(model, job).estimate(job); }

}  // namespace memcast
