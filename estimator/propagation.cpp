#include "estimator/propagation.h"

#include <ATen/CPUGeneratorImpl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "estimator/dataflow_recorder.h"
#include "estimator/rules/rules.h"
#include "estimator/values/guesses.h"
#include "estimator/values/value_observer.h"
#include "ir/confinement.h"
#include "ir/failure.h"
#include "step/plan.h"
#include "step/runner.h"
#include "support/text.h"

namespace memcast {
namespace {

/// Ties what the step says to places in the trace.
class TraceObserver final : public StepObserver {
 public:
  TraceObserver(const PhantomDevice& device, ValueObserver& values) : device_(device), values_(values) {}

  void on_mark(const Mark& mark) override {
    events_at_mark_.push_back(device_.trace().events.size());
    values_.on_mark(mark);
  }

  void on_role(const at::Tensor& tensor, const Role& role) override {
    if (Propagation::Label* label = label_of(tensor); label != nullptr && !label->role) label->role = role;
    values_.on_role(tensor, role);
  }

  void on_output(const at::Tensor& tensor) override {
    if (Propagation::Label* label = label_of(tensor)) label->is_output = true;
  }

  [[nodiscard]] const std::vector<std::size_t>& events_at_mark() const { return events_at_mark_; }

  std::vector<Propagation::Label> take_labels() {
    labels_.resize(device_.allocations().size());
    for (std::size_t storage = 0; storage < labels_.size(); ++storage) {
      const std::string_view library = device_.allocations()[storage].workspace_of;
      if (!library.empty()) labels_[storage].role = {.category = Category::kWorkspaces, .name = std::string(library)};
    }
    return std::move(labels_);
  }

 private:
  Propagation::Label* label_of(const at::Tensor& tensor) {
    labels_.resize(device_.allocations().size());
    const auto storage = device_.storage_of(tensor);
    return storage ? &labels_[*storage] : nullptr;
  }

  const PhantomDevice& device_;
  ValueObserver& values_;
  std::vector<std::size_t> events_at_mark_;
  std::vector<Propagation::Label> labels_;
};

/// `linear(8x64:float32, 10x128:float32)`.
std::string describe_call(const DataflowRecorder& recorder, const DataflowRecorder::Unfinished& call) {
  constexpr std::size_t kMostShown = 4;
  std::vector<std::string> inputs;
  inputs.reserve(call.inputs.size());
  for (const TensorShape& input : call.inputs) inputs.push_back(format_tensor(input.sizes, input.dtype));
  if (inputs.size() > kMostShown) {
    inputs.resize(kMostShown);
    inputs.emplace_back("...");
  }
  return fmt::format("{}({})", recorder.operation(call.vertex).name, fmt::join(inputs, ", "));
}

[[noreturn]] void explain(const std::exception& error, PhantomDevice& device, const DataflowRecorder& recorder,
                          const Timeline& timeline, const std::string& next_step) {
  const Failure failure = read_failure(error);
  const auto& call = recorder.unfinished();
  const std::string where = locate_failure(timeline, call ? recorder.source_of(call->vertex) : failure.source);
  const std::string what = call ? describe_call(recorder, *call) + ": " : "";

  // LibTorch's own host code runs until it reaches a kernel that only a CUDA build has.
  const bool lacks_stub = call && failure.message.find("DispatchStub: missing") != std::string::npos;
  if (const auto refusal = lacks_stub ? no_rule_for(recorder.operation(call->vertex).name) : device.refusal()) {
    throw CannotTell(fmt::format("{}: {}{}", where, what, refusal->what()), refusal->next_step());
  }
  if (failure.message.find("bad_alloc") != std::string::npos ||
      failure.message.find("DefaultCPUAllocator") != std::string::npos) {
    throw std::bad_alloc();
  }
  if (failure.message.starts_with("Could not run ")) {  // The dispatcher has no kernel for this kind of tensor.
    throw CannotTell(fmt::format("{}: {}{}", where, what, failure.message),
                     "memcast follows dense tensors, and not sparse, nested or quantized ones.");
  }
  if (device.guesses().has_stand_ins()) {
    throw FailsOnStandIn(
        fmt::format("{}: {}{}", where, what, failure.message),
        "memcast took a size or value in place of the real one, with which the model may work. State the "
        "inputs' values, as in 8x128:bool:ones.");
  }
  throw BadInput(fmt::format("{}: {}{}", where, what, failure.message), next_step);
}

void add_doubts(std::vector<Assumption>& assumptions, const PhantomDevice& device, const DataflowRecorder& recorder,
                const Timeline& timeline) {
  for (std::size_t index = 0; index < device.doubts().size(); ++index) {
    const Vertex vertex = recorder.doubted().at(index);
    const Place place = timeline.place_of(timeline.stretch(recorder.operation(vertex).stretch));
    assumptions.push_back(
        {.text = device.doubts()[index], .module = place.module, .source = recorder.source_of(vertex)});
  }
  if (timeline.changing_attributes.empty()) return;
  assumptions.push_back(
      {.text = fmt::format("the last step still changed the attribute {}, so later ones may take more. "
                           "Try more --steps",
                           timeline.changing_attributes.front())});
}

}  // namespace

Propagation propagate(const Program& program, const Job& job, Scenario& scenario) {
  if (job.step.runtime == Runtime::kOptimized) {
    throw CannotTell("memcast does not predict the fusing executor",
                     "`memcast measure --runtime optimized` measures it.");
  }
  if (program.keeps_names != (job.step.runtime == Runtime::kEager) ||
      (!job.step.checkpoint.empty() && !program.keeps_arguments)) {
    throw BadInput("the model was loaded for another runtime, or without checkpoints",
                   "Give the Estimator a workload with this job's runtime and checkpoints.");
  }
  Plan plan = make_plan(program, job);
  const Confinement confinement(job.limits, &Limits::seconds, job.step.steps * job.step.accumulate);
  at::Generator(at::detail::getDefaultCPUGenerator()).set_current_seed(0);  // The same job gives the same profile.
  PhantomDevice device(job.card, cuda_rules());
  Timeline timeline;
  ValueObserver values(device, scenario, plan.inputs, timeline);
  TraceObserver observer(device, values);
  DataflowRecorder recorder(device, timeline);
  device.guesses().locate_with([&] {
    const auto& call = recorder.unfinished();
    return call ? recorder.source_of(call->vertex) : "";
  });
  try {
    run_steps(program, plan.inputs, job.step, observer, timeline);
  } catch (const std::exception& error) {
    confinement.rethrow_refusal(locate_failure(timeline, read_failure(error).source));
    if (dynamic_cast<const Error*>(&error) != nullptr && !device.refusal()) throw;
    explain(error, device, recorder, timeline, plan.next_step);
  }

  // What follows the last mark is the run being taken down.
  Trace trace = device.trace();
  trace.events.resize(observer.events_at_mark().back());
  add_doubts(plan.profile.assumptions, device, recorder, timeline);
  std::ranges::copy(device.guesses().assumptions(), std::back_inserter(plan.profile.assumptions));
  std::vector<Vertex> vertices = recorder.vertices_by_event(trace);
  Dataflow dataflow = recorder.finish(trace);
  return {.profile = std::move(plan.profile),
          .trace = std::move(trace),
          .timeline = std::move(timeline),
          .dataflow = std::move(dataflow),
          .labels = observer.take_labels(),
          .events_at_mark = observer.events_at_mark(),
          .vertices_by_event = std::move(vertices),
          .kernels = {device.kernels_run().begin(), device.kernels_run().end()}};
}

}  // namespace memcast
