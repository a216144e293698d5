#include "step/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/dtypes.h"
#include "ir/values.h"
#include "support/text.h"

namespace memcast {
namespace {

Input describe_input(const TensorArgument& tensor) {
  return {tensor.name, tensor.shape, std::string(name_of(tensor.dtype)), tensor.dtype_inferred, tensor.fill};
}

std::optional<std::string> usual_name(const std::optional<std::string>& dtype) {
  return dtype ? std::optional<std::string>(name_of(parse_dtype(std::string_view(*dtype)))) : std::nullopt;
}

Setup describe_setup(const Program& program, const Workload& workload, const BoundInputs& inputs) {
  const StepOptions& step = workload.step;
  Setup setup{.model = program.name,
              .method = program.schema.name(),
              .runtime = name_in(kRuntimes, step.runtime),
              .mode = name_in(kModes, step.mode),
              .optimizer = name_in(kOptimizers, step.mode == Mode::kTrain ? step.optimizer : OptimizerKind::kNone),
              .dtype = usual_name(step.dtype),
              .autocast = usual_name(step.autocast),
              .steps = step.steps,
              .boundaries = name_in(kBoundaries, step.boundaries),
              .usable_given = workload.usable_memory.has_value()};
  for (const TensorArgument& tensor : inputs.tensors) setup.inputs.push_back(describe_input(tensor));
  for (const OtherArgument& other : inputs.others)
    setup.arguments.push_back({other.name, other.value, other.is_default});
  return setup;
}

void refuse_what_freezing_fixed(const Program& program, const StepOptions& step) {
  if (step.mode == Mode::kTrain) {
    throw BadInput(
        fmt::format("{} cannot be trained: it is frozen, so its weights are constants without gradients", program.name),
        "Use --mode inference, or export it without torch.jit.freeze.");
  }
  const c10::ScalarType saved = dtype_of_weights(program);
  if (const c10::ScalarType asked = parse_dtype(step.dtype).value_or(saved); asked != saved) {
    throw BadInput(fmt::format("{} is frozen with weights in {}, and --dtype asks for {}", program.name, name_of(saved),
                               name_of(asked)),
                   "Cast the model before you freeze it.");
  }
}

void add_caveats(Profile& profile, const Program& program, const StepOptions& step, const BoundInputs& inputs) {
  const Provenance& file = program.provenance;
  if (program.has_forks) profile.assumptions.push_back({.text = "forked work runs in sequence, and does not overlap"});
  if (file.uses_unread_values && !program.has_weights) {
    profile.assumptions.push_back(
        {.text = "__setstate__ and numbers on the CPU do not depend on large tensors, which were not read"});
  }
  if (file.traced_in_eval && step.mode == Mode::kTrain && !program.has_weights) {
    profile.assumptions.push_back({.text = "it was traced in eval mode, so the dropout masks and batch statistics of "
                                           "training are not counted. Trace it after train()",
                                   .module = "",
                                   .source = *file.traced_in_eval});
  }
  if (file.bakes_in_cpu) {
    profile.warnings.push_back(fmt::format(
        "the file names the CPU as a device{}, and {} fail on a GPU as it is. These figures are for one that names the "
        "GPU",
        file.bakes_in_cpu->empty() ? "" : fmt::format(" ({})", *file.bakes_in_cpu), file.is_traced ? "would" : "may"));
  }
  if (inputs.are_examples)
    profile.warnings.emplace_back("no input was given, so these are the shapes that it was traced with");
}

std::string list_inputs(const std::vector<TensorArgument>& tensors) {
  std::vector<std::string> given;
  given.reserve(tensors.size());
  for (const TensorArgument& tensor : tensors) {
    given.push_back(describe(describe_input(tensor)) + (tensor.dtype_inferred ? " (dtype inferred)" : ""));
  }
  return given.empty() ? "no tensors" : fmt::to_string(fmt::join(given, ", "));
}

std::string advise(const Program& program, const Setup& setup, const BoundInputs& inputs) {
  if (!program.provenance.is_traced) {
    return fmt::format("It ran with {}. `memcast inspect {}` shows what the model takes.", list_inputs(inputs.tensors),
                       shell_word(program.name));
  }
  std::vector<std::string> examples;
  for (const c10::IValue& example : program.example_inputs) {
    for_each_tensor(example, [&](const at::Tensor& tensor) {
      examples.push_back(format_tensor(tensor.sizes(), name_of(tensor.scalar_type())));
    });
  }
  const std::string_view saved = name_of(dtype_of_weights(program));
  return fmt::format(
      "It was traced with {}weights in {}, and ran with {} and weights in {}. Tracing bakes in sizes and dtypes: trace "
      "it as you will run it.",
      examples.empty() ? "" : fmt::format("{} and ", fmt::join(examples, ", ")), saved, list_inputs(inputs.tensors),
      setup.dtype.value_or(std::string(saved)));
}

}  // namespace

Plan make_plan(const Program& program, const Workload& workload) {
  if (program.provenance.is_frozen) refuse_what_freezing_fixed(program, workload.step);
  Plan plan{.inputs = bind_inputs(program, workload.inputs, parse_dtype(workload.step.dtype))};
  plan.profile.setup = describe_setup(program, workload, plan.inputs);
  add_caveats(plan.profile, program, workload.step, plan.inputs);
  plan.advice = advise(program, plan.profile.setup, plan.inputs);
  return plan;
}

std::string locate_failure(const Timeline& timeline, const std::string& source) {
  const Place place = timeline.place_of(timeline.now);
  return fmt::format("{}{}",
                     place.phase == Phase::kForward && place.module ? module_label(*place.module) : describe(place),
                     source.empty() ? "" : fmt::format(" ({})", source));
}

}  // namespace memcast
