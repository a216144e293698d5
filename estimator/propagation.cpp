#include "estimator/propagation.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "estimator/dataflow_recorder.h"
#include "estimator/rules/rules.h"
#include "ir/dtypes.h"
#include "ir/failure.h"
#include "ir/quiet_scope.h"
#include "step/runner.h"
#include "support/text.h"

namespace memcast {
namespace {

/// Ties what the step says to places in the trace.
class TraceObserver final : public StepObserver {
 public:
  explicit TraceObserver(const PhantomDevice& device) : device_(device) {}

  void on_mark(const Mark& /*mark*/) override { events_at_mark_.push_back(device_.trace().events.size()); }

  void on_role(const at::Tensor& tensor, const Role& role) override {
    if (Propagation::Label* label = label_of(tensor); label != nullptr && !label->role) label->role = role;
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
  std::vector<std::size_t> events_at_mark_;
  std::vector<Propagation::Label> labels_;
};

std::vector<Input> describe_inputs(const std::vector<Argument>& arguments) {
  std::vector<Input> inputs;
  for (const Argument& argument : arguments) {
    if (const auto* tensor = std::get_if<TensorArgument>(&argument)) {
      inputs.push_back({tensor->name, tensor->shape, std::string(name_of(tensor->dtype)), tensor->dtype_inferred});
    }
  }
  return inputs;
}

/// `linear(8x64:float32, 10x128:float32)`.
std::string describe_call(const DataflowRecorder& recorder, const DataflowRecorder::Unfinished& call) {
  constexpr std::size_t kMostShown = 4;
  std::vector<std::string> inputs;
  for (const TensorShape& input : call.inputs) inputs.push_back(format_tensor(input.sizes, input.dtype));
  if (inputs.size() > kMostShown) {
    inputs.resize(kMostShown);
    inputs.emplace_back("...");
  }
  return fmt::format("{}({})", recorder.operation(call.vertex).name, fmt::join(inputs, ", "));
}

std::string hint_at_inputs(const Program& program, const std::vector<Input>& inputs) {
  std::vector<std::string> given;
  given.reserve(inputs.size());
  for (const Input& input : inputs) {
    given.push_back(fmt::format("{} = {}{}", input.name, format_tensor(input.shape, input.dtype),
                                input.dtype_inferred ? " (dtype inferred; write it after the shape to choose)" : ""));
  }
  return fmt::format("It ran with {}. `memcast inspect {}` shows what the model takes.",
                     given.empty() ? "no inputs" : fmt::to_string(fmt::join(given, ", ")), program.name);
}

[[noreturn]] void explain(const std::exception& error, const PhantomDevice& device, const DataflowRecorder& recorder,
                          const Timeline& timeline, const std::string& input_hint) {
  const Failure failure = read_failure(error);
  const auto& call = recorder.unfinished();
  const Place place = timeline.place_of(timeline.now);
  const std::string source = call ? recorder.source_of(call->vertex) : failure.source;
  const std::string where = fmt::format(
      "{}{}", place.phase == Phase::kForward && place.module ? module_label(*place.module) : describe(place),
      source.empty() ? "" : fmt::format(" ({})", source));
  const std::string what = call ? describe_call(recorder, *call) + ": " : "";

  // LibTorch's own host code runs until it reaches a kernel that only a CUDA build has.
  const bool lacks_stub = call && failure.message.find("DispatchStub: missing") != std::string::npos;
  if (const auto refusal = lacks_stub ? no_rule_for(recorder.operation(call->vertex).name) : device.refusal()) {
    throw CannotTell(fmt::format("{}: {}{}", where, what, refusal->what()), refusal->next_step());
  }
  if (failure.message.starts_with("Could not run ")) {  // The dispatcher has no kernel for this kind of tensor.
    throw CannotTell(fmt::format("{}: {}{}", where, what, failure.message),
                     "memcast follows dense tensors, and not sparse, nested or quantized ones.");
  }
  throw BadInput(fmt::format("{}: {}{}", where, what, failure.message), input_hint);
}

std::vector<Assumption> list_assumptions(const Program& program, const PhantomDevice& device,
                                         const DataflowRecorder& recorder, const Timeline& timeline) {
  std::vector<Assumption> assumptions;
  if (program.has_forks) assumptions.push_back({.text = "forked work runs in sequence, and does not overlap"});
  for (std::size_t index = 0; index < device.doubts().size(); ++index) {
    const Vertex vertex = recorder.doubted().at(index);
    const Place place = timeline.place_of(timeline.stretch(recorder.operation(vertex).stretch));
    assumptions.push_back(
        {.text = device.doubts()[index], .module = place.module, .source = recorder.source_of(vertex)});
  }
  return assumptions;
}

}  // namespace

Propagation propagate(const Program& program, const Job& job) {
  std::vector<InputSpec> specs;
  specs.reserve(job.input_shapes.size());
  for (const std::string& text : job.input_shapes) specs.push_back(parse_input_spec(text));
  const std::vector<Argument> arguments = bind_inputs(program, specs, parse_dtype(job.step.dtype));
  std::vector<Input> inputs = describe_inputs(arguments);

  const QuietScope quiet;
  PhantomDevice device(find_card(job.gpu), cuda_rules());
  Timeline timeline;
  TraceObserver observer(device);
  DataflowRecorder recorder(device, timeline);
  try {
    run_steps(program, arguments, job.step, observer, timeline);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    explain(error, device, recorder, timeline, hint_at_inputs(program, inputs));
  }

  // What follows the last mark is the run being taken down.
  Trace trace = device.trace();
  trace.events.resize(observer.events_at_mark().back());
  std::vector<Assumption> assumptions = list_assumptions(program, device, recorder, timeline);
  std::vector<Vertex> vertices = recorder.vertices_by_event(trace);
  Dataflow dataflow = recorder.finish(trace);
  return {.inputs = std::move(inputs),
          .trace = std::move(trace),
          .timeline = std::move(timeline),
          .dataflow = std::move(dataflow),
          .labels = observer.take_labels(),
          .events_at_mark = observer.events_at_mark(),
          .vertices_by_event = std::move(vertices),
          .assumptions = std::move(assumptions)};
}

}  // namespace memcast
