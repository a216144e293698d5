#include "step/optimizer.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/_foreach_add.h>
#include <ATen/ops/_foreach_addcdiv.h>
#include <ATen/ops/_foreach_addcmul.h>
#include <ATen/ops/_foreach_div.h>
#include <ATen/ops/_foreach_lerp.h>
#include <ATen/ops/_foreach_mul.h>
#include <ATen/ops/_foreach_sqrt.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>
#include <cmath>
#include <functional>

namespace memcast {
namespace {

// The values change no allocation.
constexpr double kLearningRate = 1e-3;
constexpr double kMomentum = 0.9;
constexpr double kSecondMomentum = 0.999;
constexpr double kEpsilon = 1e-8;
constexpr double kWeightDecay = 1e-2;

template <class Group, class Pick>
std::vector<at::Tensor> column(const Group& group, Pick pick) {
  std::vector<at::Tensor> tensors;
  tensors.reserve(group.size());
  for (const auto* slot : group) tensors.push_back(std::invoke(pick, *slot));
  return tensors;
}

constexpr auto kParameter = [](const auto& slot) { return slot.parameter.tensor; };
constexpr auto kGradient = [](const auto& slot) { return slot.parameter.tensor.grad(); };

}  // namespace

Optimizer::Optimizer(OptimizerKind kind, std::span<const RoleTensor> parameters) : kind_(kind) {
  for (const RoleTensor& parameter : parameters) slots_.push_back({parameter});
}

void Optimizer::step() {
  const at::NoGradGuard no_grad;
  ++steps_taken_;
  if (kind_ == OptimizerKind::kAdam || kind_ == OptimizerKind::kAdamW) {
    step_adam();
  } else if (kind_ != OptimizerKind::kNone) {
    for (const Group& group : groups_with_gradients()) step_sgd(group);
  }
}

std::vector<RoleTensor> Optimizer::state() const {
  std::vector<RoleTensor> state;
  for (const Slot& slot : slots_) {
    const Role& of = slot.parameter.role;
    const auto add = [&](const at::Tensor& tensor, const char* name) {
      if (tensor.defined()) state.push_back({tensor, {Category::kOptimizer, of.module, of.name + name}});
    };
    add(slot.first_moment, kind_ == OptimizerKind::kSgdMomentum ? ".momentum_buffer" : ".exp_avg");
    add(slot.second_moment, ".exp_avg_sq");
  }
  return state;
}

/// A group for each dtype. PyTorch takes them out of a hash table, the last one seen first.
std::vector<Optimizer::Group> Optimizer::groups_with_gradients() {
  std::vector<Group> groups;
  const auto dtype_of = [](const Group& group) { return group.front()->parameter.tensor.scalar_type(); };
  for (Slot& slot : slots_) {
    if (!kGradient(slot).defined()) continue;
    auto group = std::ranges::find(groups, slot.parameter.tensor.scalar_type(), dtype_of);
    if (group == groups.end()) group = groups.emplace(groups.begin());
    group->push_back(&slot);
  }
  return groups;
}

void Optimizer::step_sgd(const Group& group) const {
  std::vector<at::Tensor> updates = column(group, kGradient);
  if (kind_ == OptimizerKind::kSgdMomentum) {
    if (std::ranges::all_of(group, [](const Slot* slot) { return slot->first_moment.defined(); })) {
      at::_foreach_mul_(column(group, &Slot::first_moment), kMomentum);
      at::_foreach_add_(column(group, &Slot::first_moment), updates);
    }
    for (Slot* slot : group) {
      if (!slot->first_moment.defined()) slot->first_moment = kGradient(*slot).clone();
    }
    updates = column(group, &Slot::first_moment);
  }
  at::_foreach_add_(column(group, kParameter), updates, -kLearningRate);
}

void Optimizer::step_adam() {
  for (Slot& slot : slots_) {
    if (!kGradient(slot).defined() || slot.first_moment.defined()) continue;
    slot.first_moment = at::zeros_like(slot.parameter.tensor);
    slot.second_moment = at::zeros_like(slot.parameter.tensor);
  }
  // As in Python, one group's denominators live until the next group's have been made.
  std::vector<at::Tensor> denominators;
  for (const Group& group : groups_with_gradients()) {
    const auto parameters = column(group, kParameter);
    const auto gradients = column(group, kGradient);
    const auto first = column(group, &Slot::first_moment);
    const auto second = column(group, &Slot::second_moment);
    if (kind_ == OptimizerKind::kAdamW) at::_foreach_mul_(parameters, 1 - (kLearningRate * kWeightDecay));
    at::_foreach_lerp_(first, gradients, 1 - kMomentum);
    at::_foreach_mul_(second, kSecondMomentum);
    at::_foreach_addcmul_(second, gradients, gradients, 1 - kSecondMomentum);
    denominators = at::_foreach_sqrt(second);
    at::_foreach_div_(denominators, std::sqrt(1 - std::pow(kSecondMomentum, steps_taken_)));
    at::_foreach_add_(denominators, kEpsilon);
    at::_foreach_addcdiv_(parameters, first, denominators, -kLearningRate / (1 - std::pow(kMomentum, steps_taken_)));
  }
  while (!denominators.empty()) denominators.pop_back();  // Python releases a tuple from its end.
}

}  // namespace memcast
