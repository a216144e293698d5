#include "step/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "ir/graph/dtypes.h"
#include "job/option_table.h"
#include "support/patterns.h"
#include "support/text.h"
#include "support/torch/values.h"

namespace memcast {
namespace {

Input describe_input(const TensorArgument& tensor) {
  return {tensor.name, tensor.shape, std::string(name_of(tensor.dtype)), tensor.dtype_inferred, tensor.fill};
}

JobDescription describe_job(const Program& program, const StepOptions& step, const BoundInputs& inputs) {
  JobDescription job{.model = program.name, .method = program.schema.name(), .step = step};
  for (const TensorArgument& tensor : inputs.tensors) job.inputs.push_back(describe_input(tensor));
  job.arguments = inputs.others;
  return job;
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

std::vector<at::Tensor> example_tensors(const Program& program) {
  std::vector<at::Tensor> tensors;
  for (const c10::IValue& example : program.example_inputs) {
    for_each_tensor(example, [&](const at::Tensor& tensor) { tensors.push_back(tensor); });
  }
  return tensors;
}

std::string list_examples(const Program& program) {
  std::vector<std::string> examples;
  for (const at::Tensor& tensor : example_tensors(program)) {
    examples.push_back(format_tensor(tensor.sizes(), name_of(tensor.scalar_type())));
  }
  return fmt::to_string(fmt::join(examples, ", "));
}

/// The sizes of the example inputs where the job has others.
std::set<std::int64_t> changed_sizes(const Program& program, const BoundInputs& inputs) {
  const std::vector<at::Tensor> examples = example_tensors(program);
  std::set<std::int64_t> sizes;
  for (std::size_t index = 0; index < std::min(examples.size(), inputs.tensors.size()); ++index) {
    const std::vector<std::int64_t>& shape = inputs.tensors[index].shape;
    const c10::IntArrayRef example = examples[index].sizes();
    for (std::size_t dimension = 0; dimension < example.size(); ++dimension) {
      if (dimension >= shape.size() || shape[dimension] != example[dimension]) sizes.insert(example[dimension]);
    }
  }
  return sizes;
}

bool applies(const Caveat& caveat, const StepOptions& step, const std::set<std::int64_t>& changed) {
  if (caveat.is_about_python && step.runs_file_itself()) return false;
  switch (caveat.when) {
    case Caveat::When::kInTraining:
      return step.mode == Mode::kTrain;
    case Caveat::When::kInInference:
      return step.mode == Mode::kInference;
    case Caveat::When::kAtOtherShapes:
      return caveat.size ? changed.contains(*caveat.size) : !changed.empty();
    case Caveat::When::kIfCheckpointed:
      return is_selected(step.checkpoint, caveat.module) && !is_selected(step.checkpoint, caveat.caller);
    default:
      return true;
  }
}

Assumption assume(const Caveat& caveat) {
  constexpr const char* kWhatToDo =
      ". Your Python script may take more: estimate that, with `-- python train.py`. If the file itself is what runs, "
      "give "
      "--runtime script";
  return {caveat.is_upper_bound ? Confidence::kUpperBound : Confidence::kApproximate,
          caveat.text + (caveat.is_about_python ? kWhatToDo : ""),
          caveat.source.empty() && caveat.module.empty() ? std::nullopt : std::optional(caveat.module), caveat.source};
}

std::vector<Assumption> list_assumptions(const Program& program, const StepOptions& step, const BoundInputs& inputs) {
  std::vector<Assumption> assumptions;
  if (program.has_forks) assumptions.push_back({.text = "forked work runs in sequence, and does not overlap"});
  if (program.has_weights) return assumptions;  // A measurement is what the file takes, whatever it lacks.
  const std::set<std::int64_t> changed = changed_sizes(program, inputs);
  for (const Caveat& caveat : program.provenance.caveats) {
    if (applies(caveat, step, changed)) add_once(assumptions, assume(caveat));
  }
  return assumptions;
}

std::vector<std::string> list_warnings(const Program& program, const StepOptions& step, const BoundInputs& inputs) {
  const Provenance& file = program.provenance;
  std::vector<std::string> warnings;
  if (file.bakes_in_cpu) {
    warnings.push_back(
        fmt::format("the file names the CPU as a device{}, and {} fail on a GPU as it is. These figures are for one "
                    "that names the GPU",
                    file.bakes_in_cpu->empty() ? "" : fmt::format(" ({})", *file.bakes_in_cpu),
                    file.remedy.empty() ? "may" : "would"));
  }
  if (inputs.are_examples) {
    warnings.push_back(fmt::format("no input was given, so these are the shapes that it was {} with", file.made));
  }
  if (file.trusts_shapes && !changed_sizes(program, inputs).empty()) {
    warnings.push_back(fmt::format("it was traced with {}. Python's loops and branches on sizes are as they were then",
                                   list_examples(program)));
  }
  const bool has_state = step.optimizer != OptimizerKind::kNone && step.optimizer != OptimizerKind::kSgd;
  if (step.mode == Mode::kTrain && (has_state || step.keep_gradients) && step.steps == 1) {
    warnings.push_back(fmt::format("later steps take more than the first, whose forward and backward have no {}",
                                   has_state ? "optimizer state" : "kept gradients"));
  }
  return warnings;
}

std::string list_inputs(const std::vector<TensorArgument>& tensors) {
  std::vector<std::string> given;
  given.reserve(tensors.size());
  for (const TensorArgument& tensor : tensors) {
    given.push_back(describe(describe_input(tensor)) + (tensor.dtype_inferred ? " (dtype inferred)" : ""));
  }
  return given.empty() ? "no tensors" : fmt::to_string(fmt::join(given, ", "));
}

std::string next_step_on_failure(const Program& program, const StepOptions& step, const BoundInputs& inputs) {
  const Provenance& file = program.provenance;
  if (file.remedy.empty()) {
    return fmt::format("It ran with {}. `memcast inspect {}` shows what the model takes.", list_inputs(inputs.tensors),
                       shell_word(program.name));
  }
  const std::string examples = list_examples(program);
  const std::string_view saved = name_of(dtype_of_weights(program));
  return fmt::format("It was {} with {}{}weights in {}, and ran with {} and weights in {}. {}", file.made, examples,
                     examples.empty() ? "" : " and ", saved, list_inputs(inputs.tensors),
                     name_of(parse_dtype(step.dtype).value_or(dtype_of_weights(program))), file.remedy);
}

}  // namespace

void refuse_conflicts(const StepOptions& step) {
  for (const auto& [flag, is_given] : {std::pair{"--accumulate", step.accumulate > 1},
                                       {"--clip-gradients", step.clip_gradients},
                                       {"--keep-gradients", step.keep_gradients}}) {
    if (!is_given || !step.optimizer_in_backward) continue;
    throw BadInput(fmt::format("{} needs the gradients, which --optimizer-in-backward drops one by one", flag),
                   "Leave out one of the two.");
  }
  if (step.optimizer_form == OptimizerForm::kEightBit) {
    throw BadInput("an 8-bit optimizer is for a Hugging Face configuration",
                   "Estimate a script that uses it: -- python train.py");
  }
  if (fuses(step.runtime) && !step.checkpoint.empty()) {
    throw BadInput("--checkpoint needs the module calls, which the fusing executor does not keep",
                   "Leave out --runtime.");
  }
}

LoadOptions load_options_for(const Workload& workload) {
  const StepOptions step = options_in_force(workload.step);
  return {.method = workload.method,
          .limits = workload.limits,
          .mark_modules = !fuses(step.runtime),
          .keep_names = step.runtime == Runtime::kEager,
          .keep_arguments = !step.checkpoint.empty(),
          .stands_for_python = !step.runs_file_itself()};
}

BadInput failure_of_job(const Timeline& timeline, const std::string& where, const std::string& message,
                        const std::string& next_step) {
  const auto says = [&](std::string_view words) { return message.find(words) != std::string::npos; };
  const bool is_later_pass = timeline.now.step > 1 || timeline.now.micro_batch > 0;
  if (!is_later_pass || !(says("through the graph a second time") || says("modified by an inplace operation"))) {
    return {where + message, next_step};
  }
  return {where + "the model keeps state from one call to the next, and backward reaches the call before through it",
          "PyTorch cannot train it as it is. Use --mode inference, or detach that state in forward."};
}

Plan make_plan(const Program& program, const Workload& workload) {
  const StepOptions step = options_in_force(workload.step);
  refuse_conflicts(step);
  if (fuses(step.runtime) && program.provenance.made == "exported")
    throw BadInput("only a TorchScript file runs in the fusing executor", "Leave out --runtime.");
  if (program.provenance.is_frozen) refuse_what_freezing_fixed(program, step);
  Plan plan{.inputs = bind_inputs(program, workload.inputs, parse_dtype(step.dtype))};
  plan.description = describe_job(program, step, plan.inputs);
  plan.assumptions = list_assumptions(program, step, plan.inputs);
  plan.warnings = list_warnings(program, step, plan.inputs);
  plan.next_step = next_step_on_failure(program, step, plan.inputs);
  return plan;
}

std::string locate_failure(const Timeline& timeline, const std::string& source) {
  const Place place = timeline.place_of(timeline.now);
  return fmt::format("{}{}",
                     place.phase == Phase::kForward && place.module ? module_label(*place.module) : describe(place),
                     source.empty() ? "" : fmt::format(" ({})", source));
}

}  // namespace memcast
