#include "step/runner.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/empty_permuted.h>
#include <ATen/ops/full.h>
#include <fmt/format.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include <functional>

#include "ir/graph/confinement.h"
#include "ir/graph/dtypes.h"
#include "ir/graph/values.h"
#include "job/option_table.h"
#include "step/call_tracker.h"
#include "step/checkpointing.h"
#include "step/device_model.h"
#include "step/loss.h"
#include "step/model/attribute_watch.h"
#include "step/model/freezing.h"
#include "step/scopes.h"
#include "step/updater.h"
#include "support/activity.h"

namespace memcast {
namespace {

using Executor = std::function<void(torch::jit::Stack&)>;

Executor make_executor(const std::shared_ptr<torch::jit::Graph>& graph, Runtime runtime) {
  if (runtime != Runtime::kOptimized) {
    return [code = torch::jit::Code(graph, "forward")](auto& stack) { torch::jit::InterpreterState(code).run(stack); };
  }
  return [executor = torch::jit::GraphExecutor(graph, "forward")](auto& stack) mutable {
    const torch::jit::GraphOptimizerEnabledGuard fusion(true);
    executor.run(stack);
  };
}

/// Zeros are valid as token ids and class labels, in any range.
at::Tensor make_input(const TensorArgument& wanted, bool channels_last) {
  const at::TensorOptions options = at::device(at::kCUDA).dtype(wanted.dtype);
  const double fill = wanted.fill.value_or(0);
  const auto format = channels_last_format(std::ssize(wanted.shape));
  if (channels_last && format && c10::isFloatingType(wanted.dtype)) {
    return at::empty(wanted.shape, options, format).fill_(fill);
  }
  return wanted.layout.empty() ? at::full(wanted.shape, fill, options)
                               : at::empty_permuted(wanted.shape, wanted.layout, options).fill_(fill);
}

class Runner {
 public:
  Runner(const Program& program, const StepOptions& options, StepObserver& observer, Timeline& timeline)
      : options_(options),
        runs_hooks_(program.schema.name() == "forward"),
        training_(options.mode == Mode::kTrain),
        observer_(observer),
        timeline_(timeline),
        model_(upload_model(program, options)),
        run_graph_(make_executor(with_checkpoints(model_, options.checkpoint), options.runtime)),
        loss_of_(options, program.name),
        updater_(options, model_.parameters, [this](const RoleTensor& tensor) { note_update(tensor); }),
        tracker_(model_.modules, model_data_, timeline, observer) {
    choose_trained_parameters(model_.modules, options);
  }

  void load(const BoundInputs& bound) {
    auto next = bound.tensors.begin();
    const auto make = [&](const at::Tensor& stand_in) {
      if (!stand_in.is_meta()) return stand_in;  // A default.
      const TensorArgument& wanted = *next++;
      const at::Tensor tensor = make_input(wanted, options_.channels_last).set_requires_grad(wanted.requires_grad);
      observer_.on_role(tensor, {.category = Category::kInputs, .name = wanted.name});
      return tensor;
    };
    for (const c10::IValue& value : bound.values) inputs_.push_back(map_tensors(value, make));
    for (const auto& [tensor, role] : model_.constants) observer_.on_role(tensor, role);
    end_phase();
  }

  void step(int number) {
    const Activity activity(options_.steps.is_stated() ? fmt::format("Step {} of {}", number, options_.steps.value())
                                                       : fmt::format("Step {}", number));
    Position start{.step = number};
    for (int micro_batch = 0; micro_batch < options_.accumulate; ++micro_batch) {
      start.micro_batch = micro_batch;
      run_micro_batch(start);
    }
    if (!training_) return;
    begin_phase(start, Phase::kOptimizer);
    updater_.finish_step();
    end_phase();
  }

  [[nodiscard]] const std::vector<TreeModule>& modules() const { return model_.modules; }

 private:
  void run_micro_batch(const Position& start) {
    std::optional<Activity> activity;
    if (options_.accumulate > 1)
      activity.emplace(fmt::format("Batch {} of {}", start.micro_batch + 1, options_.accumulate));
    Confinement::start_pass();
    begin_phase(start, Phase::kForward);
    at::Tensor loss;
    c10::IValue output = forward(loss);
    end_phase();
    if (!training_) return;

    begin_phase(start, Phase::kBackward);
    loss.backward();
    loss.reset();
    output = {};
    end_phase();
  }

  c10::IValue forward(at::Tensor& loss) {
    const torch::jit::GraphOptimizerEnabledGuard no_fusion(false);  // For the calls that were not inlined.
    const at::AutoGradMode grad_mode(training_);
    const AutocastScope autocast(parse_dtype(options_.autocast));
    tracker_.enter(*model_.modules.front().object);
    c10::IValue output = call_with_hooks();
    tracker_.leave();

    kept_output_ = options_.keep_output ? output : c10::IValue();

    std::vector<at::Tensor> tensors;
    for_each_tensor(output, [&](const at::Tensor& tensor) {
      tensors.push_back(tensor);
      observer_.on_output(tensor);
    });
    if (training_) loss = loss_of_(tensors);
    kept_loss_ = options_.keep_output ? loss : at::Tensor();
    timeline_.loss_source = loss_of_.source();
    observer_.on_role(loss_of_.target(), {.category = Category::kInputs, .name = "target"});
    return output;
  }

  /// A submodule's hooks are compiled into its caller. The root has no caller, and Python runs its hooks so.
  c10::IValue call_with_hooks() {
    const ObjectPtr& root = model_.modules.front().object;
    const auto hooks = [&](const std::vector<torch::jit::Function*>& all) {
      return std::span(all).first(runs_hooks_ ? all.size() : 0);
    };
    // Python makes TorchScript's lists and dicts anew for each call.
    torch::jit::Stack arguments;
    for (const c10::IValue& input : inputs_) arguments.push_back(map_tensors(input, std::identity()));
    for (torch::jit::Function* hook : hooks(root->type()->getForwardPreHooks())) {
      const c10::IValue changed = (*hook)({root, c10::ivalue::Tuple::create(arguments)});
      if (!changed.isNone()) {
        arguments = changed.isTuple() ? changed.toTupleRef().elements().vec() : std::vector{changed};
      }
    }
    torch::jit::Stack stack{root};
    stack.insert(stack.end(), arguments.begin(), arguments.end());
    run_graph_(stack);
    for (torch::jit::Function* hook : hooks(root->type()->getForwardHooks())) {
      c10::IValue changed = (*hook)({root, c10::ivalue::Tuple::create(arguments), stack.back()});
      if (!changed.isNone()) stack.back() = std::move(changed);
    }
    return std::move(stack.back());
  }

  void note_update(const RoleTensor& made) {
    for (const at::Tensor& part : dense_parts(made.tensor)) observer_.on_role(part, made.role);
    if (made.role.category == Category::kOptimizer) model_data_.add(made.tensor);
  }

  void begin_phase(Position start, Phase phase) {
    start.phase = phase;
    tracker_.begin_phase(start);
  }

  void end_phase() {
    model_data_.clear();
    const auto add = [&](const at::Tensor& tensor, const Role& role) {
      model_data_.add(tensor);
      for (const at::Tensor& part : dense_parts(tensor)) observer_.on_role(part, role);
    };
    for (const auto& [tensor, role] : model_.parameters) add(tensor, role);
    for (const auto& [tensor, role] : model_.constants) {
      if (role.category == Category::kParameters) add(tensor, role);
    }
    for (const auto& [tensor, role] : model_.buffers()) add(tensor, role);
    for (const auto& [tensor, role] : updater_.tensors()) add(tensor, role);
    tracker_.end_phase();
  }

  const StepOptions& options_;
  bool runs_hooks_;
  bool training_;
  StepObserver& observer_;
  Timeline& timeline_;
  DeviceModel model_;
  Executor run_graph_;
  LossFunction loss_of_;
  Updater updater_;
  ModelData model_data_;
  CallTracker tracker_;
  torch::jit::Stack inputs_;
  c10::IValue kept_output_;
  at::Tensor kept_loss_;
};

}  // namespace

void run_steps(const Program& program, const BoundInputs& inputs, const StepOptions& options, StepObserver& observer,
               Timeline& timeline) {
  const StepOptions in_force = options_in_force(options);
  const AttentionScope attention(options.attention);
  Runner runner(program, in_force, observer, timeline);
  runner.load(inputs);
  for (int step = 1; step < options.steps; ++step) runner.step(step);
  int step = options.steps;
  do {
    const AttributeWatch watch(runner.modules());
    runner.step(step++);
    timeline.changing_attributes = watch.changed();
  } while (!options.steps.is_stated() && observer.wants_another_step());
}

}  // namespace memcast
