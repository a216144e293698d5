#include "step/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/dtypes.h"

namespace memcast {
namespace {

Setup describe_setup(const Program& program, const Workload& workload, const std::vector<Argument>& arguments) {
  const StepOptions& step = workload.step;
  Setup setup{.model = program.name,
              .runtime = name_in(kRuntimes, step.runtime),
              .mode = name_in(kModes, step.mode),
              .optimizer = name_in(kOptimizers, step.mode == Mode::kTrain ? step.optimizer : OptimizerKind::kNone),
              .dtype = step.dtype,
              .autocast = step.autocast,
              .steps = step.steps,
              .boundaries = name_in(kBoundaries, step.boundaries),
              .usable_given = workload.usable_memory.has_value()};
  for (const Argument& argument : arguments) {
    if (const auto* tensor = std::get_if<TensorArgument>(&argument)) {
      setup.inputs.push_back(
          {tensor->name, tensor->shape, std::string(name_of(tensor->dtype)), tensor->dtype_inferred});
    }
  }
  return setup;
}

std::string advise(const Setup& setup) {
  std::vector<std::string> given;
  given.reserve(setup.inputs.size());
  for (const Input& input : setup.inputs) {
    given.push_back(describe(input) +
                    (input.dtype_inferred ? " (dtype inferred; write one after the shape to choose)" : ""));
  }
  return fmt::format("It ran with {}. `memcast inspect {}` shows what the model takes.",
                     given.empty() ? "no inputs" : fmt::to_string(fmt::join(given, ", ")), setup.model);
}

}  // namespace

Plan make_plan(const Program& program, const Workload& workload) {
  std::vector<InputSpec> specs;
  specs.reserve(workload.input_shapes.size());
  for (const std::string& text : workload.input_shapes) specs.push_back(parse_input_spec(text));
  Plan plan{.arguments = bind_inputs(program, specs, parse_dtype(workload.step.dtype))};
  plan.profile.setup = describe_setup(program, workload, plan.arguments);
  if (program.has_forks)
    plan.profile.assumptions.push_back({.text = "forked work runs in sequence, and does not overlap"});
  plan.advice = advise(plan.profile.setup);
  return plan;
}

std::string locate_failure(const Timeline& timeline, const std::string& source) {
  const Place place = timeline.place_of(timeline.now);
  return fmt::format("{}{}",
                     place.phase == Phase::kForward && place.module ? module_label(*place.module) : describe(place),
                     source.empty() ? "" : fmt::format(" ({})", source));
}

}  // namespace memcast
