#include "validate/measure.h"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <torch/version.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <memory>

#include "ir/failure.h"
#include "ir/quiet_scope.h"
#include "step/curve.h"
#include "step/plan.h"
#include "step/runner.h"
#include "support/errors.h"
#include "validate/boundary_events.h"
#include "validate/monitors.h"

namespace memcast {
namespace {

using Sample = MemoryMonitor::Sample;

/// Gives the monitor a sample for each stretch between two marks.
class MonitoringObserver final : public StepObserver {
 public:
  MonitoringObserver(MemoryMonitor& monitor, const BoundaryEvents& events) : monitor_(monitor), events_(events) {}

  void on_mark(const Mark& mark) override {
    monitor_.finish();
    events_.announce(mark);
    monitor_.start();
  }

  void on_role(const at::Tensor& /*tensor*/, const Role& /*role*/) override {}
  void on_output(const at::Tensor& /*tensor*/) override {}

 private:
  MemoryMonitor& monitor_;
  const BoundaryEvents& events_;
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
    throw BadInput(fmt::format("{}: {}", locate_failure(timeline, failure.source), failure.message), next_step);
  }
  OutOfMemory refusal = cuda::last_refusal().value_or(OutOfMemory());
  refusal.place = timeline.place_of(timeline.now);
  return refusal;
}

void add_peaks(Profile& profile, Measurement& measurement, const Timeline& timeline, std::span<const Sample> samples) {
  std::vector<cuda::Counters> by_step(static_cast<std::size_t>(timeline.now.step) + 1);
  cuda::Counters peak;
  for (std::size_t index = 0; index < samples.size(); ++index) {
    const Position& stretch = timeline.stretch(index);
    if (samples[index].peak.allocated > peak.allocated) profile.peak.place = timeline.place_of(stretch);
    peak.raise_to(samples[index].peak);
    by_step[static_cast<std::size_t>(stretch.step)].raise_to(samples[index].peak);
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
  setup.torch = fmt::format("{}.{}", TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR);
  setup.total_bytes = cuda::total_bytes();
  setup.usable_bytes = workload.usable_memory.value_or(setup.total_bytes - profile.peak.context);
  if (options.sampling_interval) {
    profile.assumptions.push_back({.text = "no peak falls between two polls of the sampling monitor"});
  }
  for (const char* variable : {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF", "CUBLAS_WORKSPACE_CONFIG"}) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (value != nullptr && *value != '\0') {
      profile.warnings.push_back(fmt::format("{}={} was set, and predictions do not read it", variable, value));
    }
  }
}

}  // namespace

Profile measure(const std::filesystem::path& model, const Workload& workload, const MeasureOptions& options) {
  if (workload.step.runtime == Runtime::kEager) {
    throw BadInput("eager Python cannot be measured from a file", "Leave out --runtime eager.");
  }
  const std::unique_ptr<MemoryMonitor> monitor = make_monitor(options);
  const Program program = load_program(model, {.method = workload.method,
                                               .limits = workload.limits,
                                               .read_weights = true,
                                               .mark_modules = workload.step.runtime == Runtime::kScript,
                                               .keep_arguments = !workload.step.checkpoint.empty()});
  Plan plan = make_plan(program, workload);
  Profile profile = std::move(plan.profile);
  Measurement measurement{.device = cuda::describe_device(),
                          .started = fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))),
                          .monitor = options.sampling_interval ? "async" : "sync"};
  if (options.sampling_interval) measurement.interval_seconds = options.sampling_interval->count();

  const cuda::AllocatorScope settings(workload.allocator);
  cuda::prepare_allocator(workload.usable_memory.value_or(cuda::total_bytes()));
  const cuda::Statistics before = cuda::read_statistics();
  Timeline timeline;
  const BoundaryEvents events(program, workload.step, timeline, options.observers);
  MonitoringObserver observer(*monitor, events);
  const double start = MemoryMonitor::now();
  try {
    const QuietScope quiet;
    monitor->start();
    run_steps(program, plan.inputs, workload.step, observer, timeline);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    profile.out_of_memory = explain(error, timeline, plan.next_step);
    // Unless an observer ran out, between two stretches.
    if (monitor->is_started()) monitor->finish();
  }

  const cuda::Statistics after = cuda::read_statistics();
  profile.kind = Kind::kMeasured;
  profile.malloc_retries = after.retries - before.retries;
  measurement.out_of_memory_events = after.out_of_memory_events - before.out_of_memory_events;
  add_peaks(profile, measurement, timeline, monitor->samples());
  add_curve(profile, timeline, monitor->samples(), start, workload.step.boundaries);
  add_setup(profile, workload, options, measurement.device);
  profile.measurement = std::move(measurement);
  return profile;
}

}  // namespace memcast
