#include "step/updater.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_norm.h>
#include <ATen/ops/linalg_vector_norm.h>
#include <ATen/ops/stack.h>
#include <torch/csrc/autograd/function_hook.h>
#include <torch/csrc/autograd/variable.h>

#include <utility>

#include "step/model/dtype_groups.h"

namespace memcast {
namespace {

using torch::autograd::impl::set_post_acc_grad_hooks;

/// Python's `register_post_accumulate_grad_hook`.
class AfterAccumulation final : public torch::autograd::PostAccumulateGradHook {
 public:
  explicit AfterAccumulation(std::function<void()> call) : call_(std::move(call)) {}
  void operator()(const at::Tensor& /*parameter*/) override { call_(); }

 private:
  std::function<void()> call_;
};

RoleTensor gradient_of(const RoleTensor& parameter) {
  return {parameter.tensor.grad(), {Category::kGradients, parameter.role.module, parameter.role.name + ".grad"}};
}

at::Tensor total_norm(const std::vector<std::vector<at::Tensor>>& groups) {
  std::vector<at::Tensor> norms;
  for (const auto& group : groups) std::ranges::move(at::_foreach_norm(group), std::back_inserter(norms));
  return at::linalg_vector_norm(at::stack(norms));
}

}  // namespace

Updater::Updater(const StepOptions& options, std::span<const RoleTensor> parameters, Notice notice)
    : options_(options), parameters_(parameters), notice_(std::move(notice)) {
  if (!options.optimizer_in_backward) {
    optimizers_.emplace_back(options.optimizer, options.optimizer_form, parameters);
    return;
  }
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    optimizers_.emplace_back(options.optimizer, options.optimizer_form, parameters.subspan(index, 1));
    set_post_acc_grad_hooks(parameters[index].tensor,
                            std::make_unique<AfterAccumulation>([this, index] { update_in_backward(index); }));
  }
}

Updater::~Updater() {
  for (const RoleTensor& parameter : parameters_) set_post_acc_grad_hooks(parameter.tensor, nullptr);
}

void Updater::finish_step(const std::function<void()>& also) {
  const at::NoGradGuard no_grad;
  if (options_.clip_gradients) clip_gradients();
  // Inside backward they have stepped and dropped their gradients, so then there is usually nothing left to do.
  for (Optimizer& optimizer : optimizers_) optimizer.step();
  also();
  for (const RoleTensor& parameter : parameters_) {
    at::Tensor& gradient = parameter.tensor.mutable_grad();
    gradient = options_.keep_gradients && gradient.defined() ? gradient.zero_() : at::Tensor();
  }
}

std::vector<RoleTensor> Updater::tensors() const {
  std::vector<RoleTensor> tensors;
  for (const RoleTensor& parameter : parameters_) {
    if (parameter.tensor.grad().defined()) tensors.push_back(gradient_of(parameter));
  }
  for (const Optimizer& optimizer : optimizers_) std::ranges::move(optimizer.state(), std::back_inserter(tensors));
  return tensors;
}

void Updater::update_in_backward(std::size_t index) {
  notice_(gradient_of(parameters_[index]));
  optimizers_[index].step();
  parameters_[index].tensor.mutable_grad().reset();
  std::ranges::for_each(optimizers_[index].state(), notice_);
}

/// `torch.nn.utils.clip_grad_norm_`, to a norm of one.
void Updater::clip_gradients() const {
  std::vector<at::Tensor> gradients;
  for (const RoleTensor& parameter : parameters_) {
    if (parameter.tensor.grad().defined()) gradients.push_back(parameter.tensor.grad());
  }
  if (gradients.empty()) return;
  const auto groups = group_by_dtype(gradients, [](const at::Tensor& gradient) { return gradient.scalar_type(); });
  const at::Tensor norm = total_norm(groups);
  const at::Tensor factor = norm.add(1e-6).reciprocal().mul(1.0);
  const at::Tensor clamped = factor.clamp(std::nullopt, 1.0);
  for (const auto& group : groups) at::_foreach_mul_(group, clamped);
}

}  // namespace memcast
