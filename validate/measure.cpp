#include "validate/measure.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <torch/version.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <memory>

#include "ir/graph/failure.h"
#include "ir/graph/model_guard.h"
#include "ir/graph/nodes.h"
#include "ir/load.h"
#include "recording/curve.h"
#include "recording/growth.h"
#include "step/plan.h"
#include "step/program_model.h"
#include "step/runner.h"
#include "support/errors.h"
#include "validate/boundary_events.h"
#include "validate/monitors.h"

namespace memcast {
namespace {

using Sample = MemoryMonitor::Sample;

std::vector<cuda::Counters> peaks_by_step(const Timeline& timeline, std::span<const Sample> samples) {
  std::vector<cuda::Counters> by_step(static_cast<std::size_t>(timeline.now.step) + 1);
  for (std::size_t index = 0; index < samples.size(); ++index) {
    by_step[static_cast<std::size_t>(timeline.stretch(index).step)].raise_to(samples[index].peak);
  }
  return by_step;
}

Bytes bytes_of_weights(const Program& program) {
  Bytes bytes = 0;
  const auto add = [&](const at::Tensor& tensor) {
    if (tensor.has_storage()) bytes = std::min(bytes + static_cast<Bytes>(tensor.storage().nbytes()), kMostBytes);
  };
  for (const c10::IValue& attribute : program.root.attributes()) for_each_tensor(attribute, add);
  for_each_constant(*program.graph, add);
  return bytes;
}

/// Gives the monitor a sample for each stretch between two marks.
class MonitoringObserver final : public StepObserver {
 public:
  MonitoringObserver(MemoryMonitor& monitor, const BoundaryEvents& events, const Timeline& timeline)
      : monitor_(monitor), events_(events), timeline_(timeline) {}

  void on_mark(const Mark& mark) override {
    monitor_.finish();
    events_.announce(mark);
    monitor_.start();
  }

  /// Only one more step shows that the figures have settled. That one is then left out of the profile.
  bool wants_another_step() override {
    const std::vector<cuda::Counters> peaks = peaks_by_step(timeline_, monitor_.samples());
    cuda::Counters before;
    for (const cuda::Counters& step : std::span(peaks).first(peaks.size() - 1)) before.raise_to(step);
    has_spare_step_ = timeline_.now.step > kUsualSteps && !takes_more(peaks.back(), before);
    if (has_spare_step_) return false;
    statistics_ = cuda::read_statistics();
    return needs_another_step(Outlook::kChanging, timeline_.now.step);
  }

  /// Those from before the spare step, if there was one.
  [[nodiscard]] std::optional<cuda::Statistics> settled_statistics() const {
    return has_spare_step_ ? std::optional(statistics_) : std::nullopt;
  }

  void on_role(const at::Tensor& /*tensor*/, const Role& /*role*/) override {}
  void on_output(const at::Tensor& /*tensor*/) override {}

 private:
  MemoryMonitor& monitor_;
  const BoundaryEvents& events_;
  const Timeline& timeline_;
  bool has_spare_step_ = false;
  cuda::Statistics statistics_;
};

std::unique_ptr<MemoryMonitor> make_monitor(const MeasureOptions& options) {
  if (options.sampling_interval) return std::make_unique<SamplingMonitor>(*options.sampling_interval);
  return std::make_unique<SynchronizedMonitor>();
}

/// Returns the refusal if running out of memory is what ended the run.
OutOfMemory explain(const std::exception& error, const Timeline& timeline, const std::string& next_step) {
  const Failure failure = read_failure(error);
  // cuBLAS and the loader of kernels allocate outside PyTorch's allocator, which then has seen no refusal.
  const bool is_out_of_memory = failure.message.find("out of memory") != std::string::npos ||
                                failure.message.find("ALLOC_FAILED") != std::string::npos;
  if (!is_out_of_memory) {
    throw failure_of_job(timeline, locate_failure(timeline, failure.source) + ": ", failure.message, next_step);
  }
  OutOfMemory refusal = cuda::last_refusal().value_or(OutOfMemory());
  refusal.place = timeline.place_of(timeline.now);
  return refusal;
}

void add_peaks(Profile& profile, Measurement& measurement, const Timeline& timeline, std::span<const Sample> samples) {
  const std::vector<cuda::Counters> by_step = peaks_by_step(timeline, samples);
  cuda::Counters peak;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    if (samples[index].peak.allocated > peak.allocated) profile.peak.place = timeline.place_of(timeline.stretch(index));
    peak.raise_to(samples[index].peak);
  }
  profile.peak = {.allocated = peak.allocated,
                  .active = peak.active,
                  .reserved = peak.reserved,
                  .context = cuda::context_bytes(),
                  .place = profile.peak.place};
  for (std::size_t step = 1; step < by_step.size(); ++step) {
    measurement.steps.push_back(
        {static_cast<int>(step), by_step[step].allocated, by_step[step].active, by_step[step].reserved});
  }
}

void add_curve(Profile& profile, const Timeline& timeline, std::span<const Sample> samples, double start,
               Boundaries boundaries) {
  std::vector<Reading> readings;
  for (const Sample& sample : samples.first(timeline.marks.size())) {
    readings.push_back({.peak_allocated = sample.peak.allocated,
                        .allocated = sample.at_finish.allocated,
                        .peak_reserved = sample.peak.reserved,
                        .seconds = std::round((sample.time_stamp - start) * 1e6) / 1e6});
  }
  profile.phases = build_phases(timeline, readings);
  profile.curve = build_curve(timeline, readings, boundaries);
}

void add_setup(Profile& profile, const Workload& workload, const MeasureOptions& options, const Device& device) {
  Setup& setup = profile.setup;
  setup.gpu = device.name;
  setup.usable_given = workload.usable_memory.has_value();
  if (!workload.allocator.empty()) setup.allocator = workload.allocator;
  setup.torch = fmt::format("{}.{}", TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR);
  setup.total_bytes = cuda::total_bytes();
  setup.usable_bytes = workload.usable_memory.value_or(setup.total_bytes - profile.peak.context);
  if (options.sampling_interval) {
    profile.assumptions.push_back({.text = "no peak falls between two polls of the sampling monitor"});
  }
  const char* workspace = std::getenv("CUBLAS_WORKSPACE_CONFIG");  // NOLINT(concurrency-mt-unsafe)
  if (workspace != nullptr && *workspace != '\0') {
    profile.warnings.push_back(
        fmt::format("CUBLAS_WORKSPACE_CONFIG={} was set, and predictions do not read it", workspace));
  }
}

}  // namespace

Profile measure(const std::filesystem::path& model, const Workload& given, const MeasureOptions& options) {
  Workload workload = given;
  if (!options.observers.empty()) workload.step.steps = given.step.steps.value();  // They would hear of a spare step.
  if (workload.step.runtime == Runtime::kEager) {
    throw BadInput("eager Python cannot be measured from a file", "Leave out --runtime eager.");
  }
  const std::unique_ptr<MemoryMonitor> monitor = make_monitor(options);
  LoadOptions loading = load_options_for(workload);
  loading.read_weights = true;
  loading.stands_for_python = false;
  const Program program = load_program(model, loading);
  const Plan plan = make_plan(program, workload);
  Profile profile{.assumptions = plan.assumptions, .warnings = plan.warnings, .setup = setup_of(plan.description)};
  Measurement measurement{.device = cuda::describe_device(),
                          .started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
                          .monitor = options.sampling_interval ? "async" : "sync"};
  if (options.sampling_interval) measurement.interval_seconds = options.sampling_interval->count();

  const cuda::AllocatorScope settings(workload.allocator);
  cuda::prepare_allocator(workload.usable_memory.value_or(cuda::total_bytes()));
  const cuda::Statistics before = cuda::read_statistics();
  Timeline timeline;
  const BoundaryEvents events(program, workload.step, timeline, options.observers);
  MonitoringObserver observer(*monitor, events, timeline);
  const double start = MemoryMonitor::now();
  const ModelGuard guard(workload.limits.with_room_for(bytes_of_weights(program)), &Limits::seconds);
  try {
    monitor->start();
    run_steps(*upload_program(program, plan.inputs, plan.description.step), plan.description.step, observer, timeline);
  } catch (const std::exception& error) {
    guard.rethrow_refusal(locate_failure(timeline, read_failure(error).source));
    if (dynamic_cast<const Error*>(&error) != nullptr) throw;
    profile.out_of_memory = explain(error, timeline, plan.next_step);
    // Unless an observer ran out, between two stretches.
    if (monitor->is_started()) monitor->finish();
  }

  const cuda::Statistics after = observer.settled_statistics().value_or(cuda::read_statistics());
  std::span samples(monitor->samples());
  if (observer.settled_statistics()) {
    std::erase_if(timeline.marks, [&](const Mark& mark) { return mark.stretch.step == timeline.now.step; });
    samples = samples.first(timeline.marks.size());
    --timeline.now.step;
  } else if (!workload.step.steps.is_stated() && profile.fits()) {
    profile.assumptions.push_back(doubt_of_later_steps("raised the peak"));
  }
  profile.setup.steps = std::max(profile.setup.steps, timeline.now.step);
  std::ranges::copy(timeline.warnings, std::back_inserter(profile.warnings));
  profile.kind = Kind::kMeasured;
  profile.malloc_retries = after.retries - before.retries;
  measurement.out_of_memory_events = after.out_of_memory_events - before.out_of_memory_events;
  add_peaks(profile, measurement, timeline, samples);
  add_curve(profile, timeline, samples, start, workload.step.boundaries);
  add_setup(profile, workload, options, measurement.device);
  profile.measurement = std::move(measurement);
  return profile;
}

}  // namespace memcast
