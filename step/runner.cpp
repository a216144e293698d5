#include "step/runner.h"

#include <ATen/autocast_mode.h>
#include <ATen/ops/empty_permuted.h>
#include <ATen/ops/full.h>
#include <fmt/format.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include <functional>

#include "ir/dtypes.h"
#include "ir/values.h"
#include "step/call_tracker.h"
#include "step/device_model.h"
#include "step/optimizer.h"
#include "support/errors.h"

namespace memcast {
namespace {

/// Python's `torch.autocast("cuda", dtype)`. Leaving it drops the cached casts of the weights.
class AutocastScope {
 public:
  explicit AutocastScope(std::optional<c10::ScalarType> dtype) {
    at::autocast::set_autocast_enabled(at::kCUDA, dtype.has_value());
    at::autocast::set_autocast_dtype(at::kCUDA, dtype.value_or(at::kHalf));
  }
  ~AutocastScope() {
    at::autocast::clear_cache();
    at::autocast::set_autocast_enabled(at::kCUDA, false);
  }
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
};

using Executor = std::function<void(torch::jit::Stack&)>;

Executor make_executor(const std::shared_ptr<torch::jit::Graph>& graph, Runtime runtime) {
  if (runtime == Runtime::kScript) {
    return [code = torch::jit::Code(graph, "forward")](auto& stack) { torch::jit::InterpreterState(code).run(stack); };
  }
  return [executor = torch::jit::GraphExecutor(graph, "forward")](auto& stack) mutable {
    const torch::jit::GraphOptimizerEnabledGuard fusion(true);
    executor.run(stack);
  };
}

class Runner {
 public:
  Runner(const Program& program, const StepOptions& options, StepObserver& observer, Timeline& timeline)
      : name_(program.name),
        runs_hooks_(program.schema.name() == "forward"),
        training_(options.mode == Mode::kTrain),
        autocast_(parse_dtype(options.autocast)),
        observer_(observer),
        model_(upload_model(program, parse_dtype(options.dtype), training_)),
        run_graph_(make_executor(model_.graph, options.runtime)),
        optimizer_(options.optimizer, model_.parameters),
        tracker_(model_.modules, model_data_, timeline, observer) {}

  void load(const BoundInputs& bound) {
    auto next = bound.tensors.begin();
    const auto make = [&](const at::Tensor& stand_in) {
      if (!stand_in.is_meta()) return stand_in;  // A default.
      const TensorArgument& wanted = *next++;
      const at::TensorOptions options = at::device(at::kCUDA).dtype(wanted.dtype);
      const double fill = wanted.fill.value_or(0);  // Zeros are valid as token ids and class labels, in any range.
      const at::Tensor tensor = wanted.layout.empty()
                                    ? at::full(wanted.shape, fill, options)
                                    : at::empty_permuted(wanted.shape, wanted.layout, options).fill_(fill);
      tensor.set_requires_grad(wanted.requires_grad);
      observer_.on_role(tensor, {.category = Category::kInputs, .name = wanted.name});
      return tensor;
    };
    for (const c10::IValue& value : bound.values) inputs_.push_back(map_tensors(value, make));
    for (const auto& [tensor, role] : model_.constants) observer_.on_role(tensor, role);
    end_phase();
  }

  void step(int number) {
    tracker_.begin_phase(number, Phase::kForward);
    at::Tensor loss;
    c10::IValue output = forward(loss);
    end_phase();
    if (!training_) return;

    tracker_.begin_phase(number, Phase::kBackward);
    loss.backward();
    loss.reset();
    output = {};
    end_phase();

    tracker_.begin_phase(number, Phase::kOptimizer);
    optimizer_.step();
    for (const RoleTensor& parameter : model_.parameters) parameter.tensor.mutable_grad().reset();
    end_phase();
  }

 private:
  c10::IValue forward(at::Tensor& loss) {
    const torch::jit::GraphOptimizerEnabledGuard no_fusion(false);  // For the calls that were not inlined.
    const at::AutoGradMode grad_mode(training_);
    const AutocastScope autocast(autocast_);
    tracker_.enter(*model_.modules.front().object);
    c10::IValue output = call_with_hooks();
    tracker_.leave();

    at::Tensor first;
    for_each_tensor(output, [&](const at::Tensor& tensor) {
      if (!first.defined()) first = tensor;
      observer_.on_output(tensor);
    });
    if (training_) loss = loss_of(first);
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

  [[nodiscard]] at::Tensor loss_of(const at::Tensor& output) const {
    if (!output.defined() || !output.requires_grad()) {
      throw BadInput(fmt::format("{} cannot be trained: its first output depends on no trainable parameter", name_),
                     "Use --mode inference, or export it with the loss as its first output.");
    }
    return output.dim() == 0 ? output : output.mean();
  }

  void end_phase() {
    model_data_.clear();
    const auto add = [&](const at::Tensor& tensor, const Role& role) {
      model_data_.add(tensor);
      observer_.on_role(tensor, role);
    };
    for (const auto& [tensor, role] : model_.parameters) {
      add(tensor, role);
      if (tensor.grad().defined()) add(tensor.grad(), {Category::kGradients, role.module, role.name + ".grad"});
    }
    for (const auto& [tensor, role] : model_.constants) {
      if (role.category == Category::kParameters) add(tensor, role);
    }
    for (const auto& [tensor, role] : model_.buffers()) add(tensor, role);
    for (const auto& [tensor, role] : optimizer_.state()) add(tensor, role);
    tracker_.end_phase();
  }

  std::string name_;
  bool runs_hooks_;
  bool training_;
  std::optional<c10::ScalarType> autocast_;
  StepObserver& observer_;
  DeviceModel model_;
  Executor run_graph_;
  Optimizer optimizer_;
  ModelData model_data_;
  CallTracker tracker_;
  torch::jit::Stack inputs_;
};

}  // namespace

void run_steps(const Program& program, const BoundInputs& inputs, const StepOptions& options, StepObserver& observer,
               Timeline& timeline) {
  Runner runner(program, options, observer, timeline);
  runner.load(inputs);
  for (int step = 1; step <= options.steps; ++step) runner.step(step);
}

}  // namespace memcast
