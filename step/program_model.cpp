#include "step/program_model.h"

#include <ATen/core/class_type.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_permuted.h>
#include <ATen/ops/full.h>
#include <torch/csrc/jit/runtime/graph_executor.h>
#include <torch/csrc/jit/runtime/interpreter.h>

#include "step/checkpointing.h"
#include "step/device_model.h"
#include "step/model/attribute_watch.h"
#include "step/model/freezing.h"
#include "support/torch/values.h"

namespace memcast {
namespace {

using Executor = std::function<void(torch::jit::Stack&)>;

Executor make_executor(const std::shared_ptr<torch::jit::Graph>& graph, Runtime runtime) {
  if (!fuses(runtime)) {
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

bool has_weights(const TreeModule& module) {
  return std::ranges::any_of(list_modules(module.object), [](const TreeModule& part) {
    return !tensor_slots(*part.object, SlotKind::kParameter).empty() ||
           !tensor_slots(*part.object, SlotKind::kBuffer).empty();
  });
}

std::vector<NamedParameter> named_parameters(std::span<const TreeModule> modules) {
  std::vector<NamedParameter> named;
  for (const TreeModule& module : modules) {
    for (const std::size_t slot : tensor_slots(*module.object, SlotKind::kParameter)) {
      named.emplace_back(module.path + (module.path.empty() ? "" : ".") + module.object->type()->getAttributeName(slot),
                         module.object->getSlot(slot).toTensor());
    }
  }
  return named;
}

class ProgramModel final : public StepModel {
 public:
  ProgramModel(const Program& program, const BoundInputs& bound, const StepOptions& options)
      : program_(program),
        bound_(bound),
        options_(options),
        runs_hooks_(program.schema.name() == "forward"),
        model_(upload_model(program, options)),
        run_graph_(make_executor(with_checkpoints(model_, options.checkpoint), options.runtime)) {
    choose_trained_parameters(named_parameters(model_.modules), options);
  }

  [[nodiscard]] std::string name() const override { return program_.name; }

  void report_to(CallTracker& tracker) override {
    for (const TreeModule& module : model_.modules)
      tracker.add_module({module.path, module.type, has_weights(module)}, module.object.get());
    tracker_ = &tracker;
  }

  [[nodiscard]] std::span<const RoleTensor> parameters() const override { return model_.parameters; }
  [[nodiscard]] std::span<const RoleTensor> constants() const override { return model_.constants; }
  [[nodiscard]] std::vector<RoleTensor> changing_data() override { return model_.buffers(); }

  std::vector<RoleTensor> make_inputs() override {
    std::vector<RoleTensor> made;
    auto next = bound_.tensors.begin();
    const auto make = [&](const at::Tensor& stand_in) {
      if (!stand_in.is_meta()) return stand_in;  // A default.
      const TensorArgument& wanted = *next++;
      const at::Tensor tensor = make_input(wanted, options_.channels_last).set_requires_grad(wanted.requires_grad);
      made.push_back({tensor, {.category = Category::kInputs, .name = wanted.name}});
      return tensor;
    };
    for (const c10::IValue& value : bound_.values) inputs_.push_back(map_tensors(value, make));
    return made;
  }

  Output forward() override {
    const torch::jit::GraphOptimizerEnabledGuard no_fusion(false);  // For the calls that were not inlined.
    tracker_->enter(*model_.modules.front().object);
    Output output{call_with_hooks()};
    tracker_->leave();
    for_each_tensor(output.whole, [&](const at::Tensor& tensor) { output.tensors.push_back(tensor); });
    return output;
  }

  Changes watch_attributes() override {
    return [watch = AttributeWatch(model_.modules)] { return watch.changed(); };
  }

 private:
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

  const Program& program_;
  const BoundInputs& bound_;
  const StepOptions& options_;
  bool runs_hooks_;
  DeviceModel model_;
  Executor run_graph_;
  CallTracker* tracker_ = nullptr;
  torch::jit::Stack inputs_;
};

}  // namespace

std::unique_ptr<StepModel> upload_program(const Program& program, const BoundInputs& inputs,
                                          const StepOptions& options) {
  return std::make_unique<ProgramModel>(program, inputs, options);
}

}  // namespace memcast
