#include "estimator/file/inspect/trial_run.h"

#include <fmt/format.h>

#include "estimator/file/inspect/likely_shapes.h"
#include "ir/inputs/input_binding.h"
#include "ir/inputs/input_tree.h"
#include "report/text/summary.h"
#include "search/worst_case.h"
#include "step/plan.h"
#include "support/text.h"

namespace memcast {
namespace {

using Words = std::vector<std::string>;

/// Throws BadInput.
TrialRun run_once(const FileSource& source, const Job& job) {
  TrialRun trial;
  try {
    const Profile profile = worst_profile(source, job);
    trial.findings.emplace_back("Trial run", name_of(profile.confidence()));
    for (const Assumption& assumption : profile.assumptions) {
      trial.findings.emplace_back("Assumes", describe(assumption));
    }
  } catch (const CannotTell& error) {
    trial.findings.emplace_back("Trial run", fmt::format("cannot tell: {}", error.what()));
  }
  return trial;
}

Words shape_options(const Program& program, const Job& job) {
  Words options;
  for (const Input& input : make_plan(program, job).description.inputs) {
    options.insert(options.end(),
                   {"--input-shape", fmt::format("{}={}", input.name, format_tensor(input.shape, input.dtype))});
  }
  return options;
}

Words paths_of_argument(const Program& program, std::size_t index) {
  const c10::Argument& argument = arguments_of(program)[index];
  if (argument.type()->kind() != c10::TypeKind::DictType) return {argument.name()};
  Words paths = keys_of_argument(program, index);
  if (paths.empty()) paths = {"KEY"};
  for (std::string& path : paths) path = path_of_item(argument.name(), path);
  return paths;
}

Words blanks_to_fill(const Program& program) {
  Words options;
  for (std::size_t index = 0; index < arguments_of(program).size(); ++index) {
    const c10::Argument& argument = arguments_of(program)[index];
    if (argument.default_value() || argument.type()->kind() == c10::TypeKind::OptionalType) continue;
    const bool has_tensors = argument.type()->annotation_str().find("Tensor") != std::string::npos;
    for (const std::string& path : paths_of_argument(program, index)) {
      options.insert(options.end(), {has_tensors ? "--input-shape" : "--input",
                                     fmt::format("{}={}", path, has_tensors ? "SHAPE" : "VALUE")});
    }
  }
  return options;
}

std::vector<Job> jobs_to_try(const Job& job, const std::vector<Words>& shapes) {
  std::vector<Job> jobs;
  for (const Mode mode :
       job.step.mode == Mode::kTrain ? std::vector{Mode::kTrain, Mode::kInference} : std::vector{job.step.mode}) {
    for (const Words& each : shapes) {
      jobs.push_back(job);
      jobs.back().step.mode = mode;
      jobs.back().inputs.shapes = each;
    }
  }
  return jobs;
}

}  // namespace

TrialRun try_to_run(const FileSource& source, const Job& job) {
  const Program& program = source.program();
  const bool has_inputs = !job.inputs.shapes.empty() || !job.inputs.file.empty();
  const bool is_guessing = !has_inputs && program.example_inputs.empty();
  std::string failure;
  std::string next_step;
  for (const Job& attempt :
       jobs_to_try(job, is_guessing ? likely_shapes(program) : std::vector<Words>{job.inputs.shapes})) {
    try {
      TrialRun trial = run_once(source, attempt);
      if (is_guessing) trial.findings.emplace_back("Shapes", "those below are a guess that the model takes");
      if (!has_inputs) trial.options = shape_options(program, attempt);
      if (attempt.step.mode != job.step.mode) trial.options.insert(trial.options.end(), {"--mode", "inference"});
      return trial;
    } catch (const BadInput& error) {
      failure = error.what();
      next_step = error.next_step();
    }
  }
  if (has_inputs) throw BadInput(failure, next_step);
  return {{{"Trial run", fmt::format("{} failed: {}", is_guessing ? "guessed shapes" : "its examples", failure)}},
          blanks_to_fill(program)};
}

}  // namespace memcast
