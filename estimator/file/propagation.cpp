#include "estimator/file/propagation.h"

#include <ATen/CPUGeneratorImpl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "analysis/settling.h"
#include "estimator/file/dataflow_recorder.h"
#include "estimator/file/fallback/fallback.h"
#include "estimator/file/later_steps.h"
#include "estimator/file/phantom/backward_thread.h"
#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/rules.h"
#include "estimator/file/values/unknown_values.h"
#include "estimator/file/values/value_observer.h"
#include "ir/graph/failure.h"
#include "ir/graph/model_guard.h"
#include "step/program_model.h"
#include "step/runner.h"
#include "support/text.h"

namespace memcast {
namespace {

// The fusing executor profiles forward in the first step, and backward in the second.
constexpr int kWarmUpSteps = 2;

ReplayTarget target_of(const Job& job) {
  return {job.card, modelled_release(), parse_allocator_settings(job.allocator), job.room()};
}

/// Ties what the step says to places in the trace.
class TraceObserver final : public StepObserver {
 public:
  TraceObserver(const PhantomDevice& device, ValueObserver& values, const Timeline& timeline, const Job& job)
      : device_(device),
        values_(values),
        timeline_(timeline),
        warm_up_steps_(fuses(job.step.runtime) ? kWarmUpSteps : 0),
        target_(target_of(job)) {}

  void on_mark(const Mark& mark) override {
    if (mark.stretch.step > step_) backward_thread_.end_step();
    step_ = mark.stretch.step;
    events_at_mark_.push_back(device_.trace().events.size());
    values_.on_mark(mark);
  }

  void on_role(const at::Tensor& tensor, const Role& role) override {
    if (Recording::Label* label = label_of(tensor); label != nullptr && !label->role) label->role = role;
    values_.on_role(tensor, role);
  }

  void on_output(const at::Tensor& tensor) override {
    if (Recording::Label* label = label_of(tensor)) label->is_output = true;
  }

  void run_inner_backward(const std::function<void()>& backward) override { backward_thread_.run(backward); }

  bool wants_another_step() override {
    outlook_ = backward_thread_.end_step() || !timeline_.changing_attributes.empty() ||
                       (warm_up_steps_ > 0 && step_ < warm_up_steps_ + kUsualSteps)
                   ? Outlook::kChanging
                   : outlook_after(device_.trace(), events_at_step_ends(timeline_, events_at_mark_), target_);
    return needs_another_step(outlook_, step_);
  }

  [[nodiscard]] bool has_settled() const { return outlook_ == Outlook::kSettled; }
  [[nodiscard]] const std::vector<std::size_t>& events_at_mark() const { return events_at_mark_; }

  std::vector<Recording::Label> take_labels() {
    labels_.resize(device_.allocations().size());
    for (std::size_t storage = 0; storage < labels_.size(); ++storage) {
      const std::string_view library = device_.allocations()[storage].workspace_of;
      if (!library.empty()) labels_[storage].role = {.category = Category::kWorkspaces, .name = std::string(library)};
    }
    return std::move(labels_);
  }

 private:
  Recording::Label* label_of(const at::Tensor& tensor) {
    labels_.resize(device_.allocations().size());
    const auto storage = device_.storage_of(tensor);
    return storage ? &labels_[*storage] : nullptr;
  }

  const PhantomDevice& device_;
  ValueObserver& values_;
  const Timeline& timeline_;
  int warm_up_steps_;
  ReplayTarget target_;
  BackwardThread backward_thread_;
  int step_ = 0;
  Outlook outlook_ = Outlook::kSettled;
  std::vector<std::size_t> events_at_mark_;
  std::vector<Recording::Label> labels_;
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

[[noreturn]] void explain(const std::exception& error, const PhantomDevice& device, const UnknownValues& unknown,
                          const DataflowRecorder& recorder, const Timeline& timeline, const std::string& next_step) {
  const Failure failure = read_failure(error);
  const auto& call = recorder.unfinished();
  const std::string where = locate_failure(timeline, call ? recorder.source_of(call->vertex) : failure.source);
  const std::string what = call ? describe_call(recorder, *call) + ": " : "";

  // A composite operator may call a stub itself, and is no kernel that the null GPU could run.
  const bool lacks_stub = call && is_missing_stub(failure.message);
  if (const auto refusal = lacks_stub ? no_rule_for(recorder.operation(call->vertex).name) : device.refusal()) {
    throw CannotTell(fmt::format("{}: {}{}", where, what, refusal->what()), refusal->next_step());
  }
  if (failure.message.find("bad_alloc") != std::string::npos ||
      failure.message.find("DefaultCPUAllocator") != std::string::npos) {
    throw std::bad_alloc();
  }
  if (failure.message.starts_with("Could not run ")) {  // The dispatcher has no kernel for this kind of tensor.
    throw CannotTell(fmt::format("{}: {}{}", where, what, failure.message),
                     "memcast follows dense tensors and sparse ones in COO layout, and not nested or quantized ones.");
  }
  if (unknown.has_stand_ins()) {
    throw FailsOnStandIn(
        fmt::format("{}: {}{}", where, what, failure.message),
        "memcast took a size or value in place of the real one, with which the model may work. State the "
        "inputs' values, as in 8x128:bool:ones.");
  }
  throw failure_of_job(timeline, fmt::format("{}: {}", where, what), failure.message, next_step);
}

void add_doubts(std::vector<Assumption>& assumptions, const PhantomDevice& device, const DataflowRecorder& recorder,
                const Timeline& timeline) {
  for (std::size_t index = 0; index < device.doubts().size(); ++index) {
    const Vertex vertex = recorder.doubted().at(index);
    const Place place = timeline.place_of(timeline.stretch(recorder.operation(vertex).stretch));
    Assumption& doubt = assumptions.emplace_back(device.doubts()[index]);
    doubt.module = place.module;
    doubt.source = recorder.source_of(vertex);
  }
}

}  // namespace

Runnable runnable_of(const Program& program) {
  return {
      .name = program.name,
      .is_stripped = program.provenance.is_stripped,
      .plan = [&program](const Job& job) { return make_plan(program, job); },
      .upload = [&program](const Plan& plan) { return upload_program(program, plan.inputs, plan.description.step); }};
}

bool would_repeat(const Recording& run, const Job& recorded, const Job& job) {
  const auto work_of = [](const Job& each) {
    return std::tie(each.inputs, each.step, each.card.key, each.card.total, each.cudnn);
  };
  // The allocator and the room decide only whether more steps are run.
  return work_of(job) == work_of(recorded) && !job.step.steps.is_stated() && run.steps_run() == kUsualSteps &&
         outlook_after(run.trace, events_at_step_ends(run.timeline, run.events_at_mark), target_of(job)) ==
             Outlook::kSettled;
}

Recording propagate(const Runnable& model, const Job& job, Scenario& scenario) {
  Plan plan = model.plan(job);
  const ModelGuard guard(job.limits, &Limits::seconds);
  at::Generator(at::detail::getDefaultCPUGenerator()).set_current_seed(0);  // The same job gives the same profile.
  PhantomDevice device(
      {job.card, cudnn_version_of(job.cudnn), job.step.runtime == Runtime::kEager, job.cudnn.has_value(), job.limits},
      cuda_rules());
  Timeline timeline;
  UnknownValues unknown(device);
  ValueObserver values(device, unknown, scenario, plan.inputs, timeline, model.is_stripped);
  TraceObserver observer(device, values, timeline, job);
  DataflowRecorder recorder(device, timeline);
  if (model.running_line) unknown.allow_made_up_floats();
  unknown.locate_with([&] {
    if (model.running_line) return model.running_line();
    const auto& call = recorder.unfinished();
    return call ? recorder.source_of(call->vertex) : std::string();
  });
  try {
    run_steps(*model.upload(plan), plan.description.step, observer, timeline);
  } catch (const std::exception& error) {
    guard.rethrow_refusal(locate_failure(timeline, read_failure(error).source));
    if (dynamic_cast<const Error*>(&error) != nullptr && !device.refusal()) throw;
    explain(error, device, unknown, recorder, timeline, plan.next_step);
  }

  // What follows the last mark is the run being taken down.
  Trace trace = device.trace();
  trace.events.resize(observer.events_at_mark().back());
  add_doubts(plan.assumptions, device, recorder, timeline);
  std::ranges::copy(unknown.assumptions(), std::back_inserter(plan.assumptions));
  std::ranges::copy(timeline.warnings, std::back_inserter(plan.warnings));
  std::ranges::copy(device.warnings(), std::back_inserter(plan.warnings));
  if (auto use = fallback::describe_use(device.kernels_run())) plan.warnings.push_back(std::move(*use));
  plan.description.cudnn = job.cudnn;
  Stacks stacks;
  Dataflow dataflow = recorder.finish(trace, stacks);
  Recording run{.job = std::move(plan.description),
                .torch = linked_version(),
                .trace = std::move(trace),
                .timeline = std::move(timeline),
                .events_at_mark = observer.events_at_mark(),
                .labels = observer.take_labels(),
                .assumptions = std::move(plan.assumptions),
                .warnings = std::move(plan.warnings),
                .workspaces = device.cudnn().source(),
                .dataflow = std::move(dataflow),
                .stacks = std::move(stacks),
                .math_attention = recorder.math_attention(),
                .foreign_bytes = device.null_gpu_use().foreign_bytes};
  note_later_steps(run, observer.has_settled(), [&](Vertex vertex) { return recorder.source_of(vertex); });
  return run;
}

}  // namespace memcast
