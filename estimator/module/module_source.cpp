#include "estimator/module/module_source.h"

#include "estimator/file/scenario_search.h"
#include "ir/graph/dtypes.h"
#include "ir/inputs/input_spec.h"
#include "job/option_table.h"

namespace memcast {
namespace {

/// Python gives each as `name=8x128:int64`.
std::vector<Input> inputs_of(const InputRequest& request) {
  std::vector<Input> inputs;
  for (const std::string& text : request.shapes) {
    const std::size_t sign = text.rfind('=');
    const InputSpec spec = parse_input_spec(text.substr(sign + 1), request.dimensions);
    inputs.push_back({text.substr(0, sign), spec.shape, std::string(name_of(spec.dtype.value_or(at::kFloat)))});
  }
  return inputs;
}

Plan plan_for_module(const Json& description, const Job& job) {
  StepOptions step = options_in_force(job.step);
  refuse_conflicts(step);
  step.runtime = Runtime::kEager;
  Plan plan{.description = {.model = description.at("name"),
                            .inputs = inputs_of(job.inputs),
                            .step = step,
                            .own_optimizer = description.at("optimizer"),
                            .own_loss = description.at("loss")},
            .next_step = "Check that the model runs on inputs like these."};
  for (const auto& [name, value] : description.at("arguments").items())
    plan.description.arguments.push_back({name, value});
  for (const Json& text : description.at("assumptions")) plan.assumptions.push_back({.text = text});
  return plan;
}

}  // namespace

std::vector<Assumption> ModuleSource::record(const Job& job, const Take& take) const {
  Job eager = job;
  eager.step.runtime = Runtime::kEager;
  const Runnable module{.name = description_.at("name"),
                        .plan = [&](const Job& each) { return plan_for_module(description_, each); },
                        .upload =
                            [&](const Plan& plan) {
                              return upload_module(python_, description_, plan.description.inputs,
                                                   plan.description.step);
                            },
                        .running_line = [&] { return ask(python_, "running_line"); }};
  return record_each_scenario(module, eager, take);
}

}  // namespace memcast
