#include "step/optimizer.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_addcdiv.h>
#include <ATen/ops/_foreach_addcmul.h>
#include <ATen/ops/_foreach_div.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_sqrt.h>
#include <ATen/ops/_fused_adam.h>
#include <ATen/ops/_fused_adamw.h>
#include <ATen/ops/_fused_sgd.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/zeros.h>
#include <ATen/ops/zeros_like.h>
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "step/model/dtype_groups.h"
#include "support/errors.h"

namespace memcast {
namespace {

// The values change no allocation.
constexpr double kLearningRate = 1e-3;
constexpr double kMomentum = 0.9;
constexpr double kSecondMomentum = 0.999;
constexpr double kEpsilon = 1e-8;
constexpr double kWeightDecay = 1e-2;

constexpr auto kParameter = [](const auto& slot) { return slot.parameter.tensor; };
constexpr auto kGradient = [](const auto& slot) { return slot.parameter.tensor.grad(); };
constexpr auto kDtype = [](const auto* slot) { return slot->parameter.tensor.scalar_type(); };
constexpr auto kHasMoment = [](const auto* slot) { return slot->first_moment.defined(); };

template <class Slots, class Pick>
std::vector<at::Tensor> column(const Slots& slots, Pick pick) {
  std::vector<at::Tensor> tensors;
  tensors.reserve(slots.size());
  for (const auto* slot : slots) tensors.push_back(std::invoke(pick, *slot));
  return tensors;
}

double bias_correction(double momentum, int steps) { return 1 - std::pow(momentum, steps); }

}  // namespace

Optimizer::Optimizer(OptimizerKind kind, OptimizerForm form, std::span<const RoleTensor> parameters)
    : kind_(kind), form_(form) {
  for (const RoleTensor& parameter : parameters) slots_.push_back({parameter});
}

void Optimizer::step() {
  if (kind_ == OptimizerKind::kNone) return;
  const at::NoGradGuard no_grad;
  ++steps_taken_;
  Slots slots;
  for (Slot& slot : slots_) {
    if (kGradient(slot).defined()) slots.push_back(&slot);
  }
  const bool is_adam = kind_ == OptimizerKind::kAdam || kind_ == OptimizerKind::kAdamW;
  const auto sparse = std::ranges::find_if(slots, [](const Slot* slot) { return kGradient(*slot).is_sparse(); });
  if (sparse != slots.end() && (is_adam || form_ == OptimizerForm::kFused)) {
    throw BadInput(fmt::format("the model makes a sparse gradient, which PyTorch's {} refuses", name_of(kind_, form_)),
                   "Use --optimizer sgd, or build the embedding with sparse=False.");
  }
  if (is_adam) start_adam(slots);
  switch (form_) {
    case OptimizerForm::kLoop:
      is_adam ? step_adam_loop(slots) : step_sgd_loop(slots);
      break;
    case OptimizerForm::kForeach:
      is_adam ? step_adam_foreach(slots) : step_sgd_foreach(slots);
      break;
    case OptimizerForm::kEightBit:  // It has been refused.
    case OptimizerForm::kFused:
      is_adam ? step_adam_fused(slots) : step_sgd_fused(slots);
      break;
  }
}

std::vector<RoleTensor> Optimizer::state() const {
  std::vector<RoleTensor> state;
  for (const Slot& slot : slots_) {
    const Role& of = slot.parameter.role;
    const auto add = [&](const at::Tensor& tensor, const char* name) {
      if (tensor.defined()) state.push_back({tensor, {Category::kOptimizer, of.module, of.name + name}});
    };
    add(slot.steps, ".step");
    add(slot.first_moment, kind_ == OptimizerKind::kSgdMomentum ? ".momentum_buffer" : ".exp_avg");
    add(slot.second_moment, ".exp_avg_sq");
  }
  return state;
}

void Optimizer::step_sgd_loop(const Slots& slots) const {
  for (Slot* slot : slots) {
    at::Tensor update = kGradient(*slot);
    if (kind_ == OptimizerKind::kSgdMomentum) {
      update = slot->first_moment = kHasMoment(slot) ? slot->first_moment.mul_(kMomentum).add_(update) : update.clone();
    }
    slot->parameter.tensor.add_(update, -kLearningRate);
  }
}

void Optimizer::step_sgd_foreach(const Slots& slots) const {
  for (const Slots& group : group_by_dtype(slots, kDtype)) {
    std::vector<at::Tensor> updates = column(group, kGradient);
    if (kind_ == OptimizerKind::kSgdMomentum) {
      if (std::ranges::all_of(group, kHasMoment)) {
        at::_foreach_mul_(column(group, &Slot::first_moment), kMomentum);
        at::_foreach_add_(column(group, &Slot::first_moment), updates);
      }
      for (Slot* slot : group) {
        if (!kHasMoment(slot)) slot->first_moment = kGradient(*slot).clone();
      }
      updates = column(group, &Slot::first_moment);
    }
    at::_foreach_add_(column(group, kParameter), updates, -kLearningRate);
  }
}

void Optimizer::step_sgd_fused(const Slots& slots) const {
  const bool has_momentum = kind_ == OptimizerKind::kSgdMomentum;
  for (Slot* slot : slots) {
    if (has_momentum && !kHasMoment(slot)) slot->first_moment = at::empty_like(kGradient(*slot));
  }
  for (const Slots& group : group_by_dtype(slots, kDtype)) {
    at::_fused_sgd_(column(group, kParameter), column(group, kGradient),
                    column(has_momentum ? group : Slots(), &Slot::first_moment), /*weight_decay=*/0,
                    has_momentum ? kMomentum : 0, kLearningRate, /*dampening=*/0, /*nesterov=*/false,
                    /*maximize=*/false, /*is_first_step=*/has_momentum && steps_taken_ == 1);
  }
}

void Optimizer::start_adam(const Slots& slots) const {
  for (Slot* slot : slots) {
    if (kHasMoment(slot)) continue;
    if (form_ == OptimizerForm::kFused) slot->steps = at::zeros({}, at::device(at::kCUDA).dtype(at::kFloat));
    slot->first_moment = at::zeros_like(slot->parameter.tensor);
    slot->second_moment = at::zeros_like(slot->parameter.tensor);
  }
}

void Optimizer::step_adam_loop(const Slots& slots) const {
  at::Tensor denominator;  // As in Python, it lives until the next one has been made.
  for (const Slot* slot : slots) {
    const at::Tensor& parameter = slot->parameter.tensor;
    if (kind_ == OptimizerKind::kAdamW) parameter.mul_(1 - (kLearningRate * kWeightDecay));
    slot->first_moment.lerp_(parameter.grad(), 1 - kMomentum);
    slot->second_moment.mul_(kSecondMomentum).addcmul_(parameter.grad(), parameter.grad(), 1 - kSecondMomentum);
    denominator = slot->second_moment.sqrt().div(std::sqrt(bias_correction(kSecondMomentum, steps_taken_)));
    parameter.addcdiv_(slot->first_moment, denominator.add_(kEpsilon),
                       -kLearningRate / bias_correction(kMomentum, steps_taken_));
  }
}

void Optimizer::step_adam_foreach(const Slots& slots) const {
  std::vector<at::Tensor> denominators;  // Likewise.
  for (const Slots& group : group_by_dtype(slots, kDtype)) {
    const auto parameters = column(group, kParameter);
    const auto gradients = column(group, kGradient);
    const auto first = column(group, &Slot::first_moment);
    const auto second = column(group, &Slot::second_moment);
    if (kind_ == OptimizerKind::kAdamW) at::_foreach_mul_(parameters, 1 - (kLearningRate * kWeightDecay));
    at::_foreach_lerp_(first, gradients, 1 - kMomentum);
    at::_foreach_mul_(second, kSecondMomentum);
    at::_foreach_addcmul_(second, gradients, gradients, 1 - kSecondMomentum);
    denominators = at::_foreach_sqrt(second);
    at::_foreach_div_(denominators, std::sqrt(bias_correction(kSecondMomentum, steps_taken_)));
    at::_foreach_add_(denominators, kEpsilon);
    at::_foreach_addcdiv_(parameters, first, denominators, -kLearningRate / bias_correction(kMomentum, steps_taken_));
  }
  while (!denominators.empty()) denominators.pop_back();  // Python releases a tuple from its end.
}

void Optimizer::step_adam_fused(const Slots& slots) const {
  for (const Slots& group : group_by_dtype(slots, kDtype)) {
    const auto parameters = column(group, kParameter);
    const auto gradients = column(group, kGradient);
    const auto first = column(group, &Slot::first_moment);
    const auto second = column(group, &Slot::second_moment);
    const auto steps = column(group, &Slot::steps);
    at::_foreach_add_(steps, 1);
    if (kind_ == OptimizerKind::kAdamW) {
      at::_fused_adamw_(parameters, gradients, first, second, {}, steps, kLearningRate, kMomentum, kSecondMomentum,
                        kWeightDecay, kEpsilon, /*amsgrad=*/false, /*maximize=*/false);
    } else {
      at::_fused_adam_(parameters, gradients, first, second, {}, steps, kLearningRate, kMomentum, kSecondMomentum,
                       /*weight_decay=*/0, kEpsilon, /*amsgrad=*/false, /*maximize=*/false);
    }
  }
}

}  // namespace memcast
