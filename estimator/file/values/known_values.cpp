#include "estimator/file/values/known_values.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/empty.h>
#include <ATen/record_function.h>

#include <algorithm>
#include <initializer_list>

#include "estimator/file/phantom/device.h"
#include "estimator/file/values/recipes.h"
#include "ir/archive/weightless_load.h"
#include "support/torch/values.h"

namespace memcast {
namespace {

using c10::OperatorHandle;

// Room for a mask or the positions of half a million tokens.
constexpr std::size_t kLargestKnownStorage = 4 * kMiB;

bool is_one_of(const OperatorHandle& operation, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, operation.operator_name().name) != names.end();
}

bool is_small(const at::Tensor& tensor) {
  return tensor.has_storage() && tensor.storage().nbytes() <= kLargestKnownStorage;
}

bool fills_storage(const at::Tensor& tensor) {
  return tensor.is_non_overlapping_and_dense() && tensor.nbytes() == tensor.storage().nbytes();
}

bool writes(const c10::Argument& argument) {
  return argument.alias_info() != nullptr && argument.alias_info()->isWrite();
}

bool only_writes(const OperatorHandle& operation, std::size_t index) {
  return operation.schema().arguments()[index].is_out() ||
         (index == 0 && is_one_of(operation, {"aten::fill_", "aten::zero_", "aten::copy_"}));
}

/// The argument whose elements the operator passes on or adds up.
const c10::IValue& source_of(const OperatorHandle& operation, std::span<const c10::IValue> arguments) {
  return arguments[is_one_of(operation, {"aten::copy_"}) ? 1 : 0];
}

/// The model may change a CPU tensor later. A number that was wrapped in one is out of its reach.
at::Tensor snapshot(const at::Tensor& tensor) {
  const at::DisableRecordFunctionGuard unseen;
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  return tensor.unsafeGetTensorImpl()->is_wrapped_number() ? tensor : tensor.clone();
}

}  // namespace

KnownValues::Call::Call(KnownValues& values, const OperatorHandle& operation, std::span<const c10::IValue> arguments)
    : values_(values), operation_(operation), first_new_storage_(values.device_.allocations().size()) {
  if (values_.depth_++ > 0 || arguments.empty() || operation.operator_name().name.starts_with("aten::empty")) return;
  for (std::size_t index = 0; index < arguments.size(); ++index) {
    if (!writes(operation.schema().arguments()[index])) continue;
    for_each_tensor(arguments[index], [&](const at::Tensor& tensor) { written_.push_back(tensor); });
  }
  kind_ = kind_of_results(arguments);
  if (kind_) arguments_.assign(arguments.begin(), arguments.end());
}

KnownValues::Call::~Call() { --values_.depth_; }

std::optional<KnownValues::Kind> KnownValues::Call::kind_of_results(std::span<const c10::IValue> arguments) const {
  bool is_exact = true;
  for (std::size_t index = 0; is_exact && index < arguments.size(); ++index) {
    if (only_writes(operation_, index)) continue;
    is_exact = !arguments[index].isStorage();  // A recipe would keep it alive.
    for_each_tensor(arguments[index], [&](const at::Tensor& read) { is_exact = is_exact && values_.is_exact(read); });
  }
  if (is_exact) return operation_.hasTag(at::Tag::nondeterministic_seeded) ? std::nullopt : std::optional(Kind::kExact);

  const c10::IValue& source = source_of(operation_, arguments);
  if (!source.isTensor() || !source.toTensor().is_cuda() || operation_.schema().returns().size() != 1) {
    return std::nullopt;
  }
  const auto state = values_.state_of(source.toTensor());
  if (state && (state->kind == Kind::kExact || state->kind == Kind::kAmong)) {
    const bool picks = is_one_of(operation_, {"aten::copy_", "aten::index", "aten::index_select", "aten::gather"});
    return picks ? std::optional(Kind::kAmong) : std::nullopt;
  }
  if (!state && source.toTensor().scalar_type() != at::kBool) return std::nullopt;
  if (is_one_of(operation_, {"aten::sum", "aten::cumsum"})) return Kind::kCeiling;
  if (is_one_of(operation_, {"aten::copy_", "aten::max", "aten::amax"})) return state ? state->kind : Kind::kFlags;
  return std::nullopt;
}

void KnownValues::Call::finish(std::span<const c10::IValue> stack) {
  std::vector<at::Tensor> results;
  if (kind_ && written_.empty()) {
    for (const c10::IValue& result : stack.last(operation_.schema().returns().size())) {
      for_each_tensor(result, [&](const at::Tensor& tensor) { results.push_back(tensor); });
    }
  }
  const auto is_view = [&](const at::Tensor& tensor) {
    return values_.device_.storage_of(tensor).value_or(first_new_storage_) < first_new_storage_;
  };
  const std::vector<at::Tensor>& changed = written_.empty() ? results : written_;
  if (changed.empty() || std::ranges::any_of(results, is_view)) return;

  // What a kernel does not write over stays as it was.
  const auto is_decided = [&](const at::Tensor& tensor) {
    return tensor.is_cuda() && is_small(tensor) && !tensor.is_conj() && !tensor.is_neg() &&
           (written_.empty() || fills_storage(tensor) || (kind_ == Kind::kExact && values_.is_exact(tensor)));
  };
  if (kind_ && kind_ != Kind::kAmong && std::ranges::all_of(changed, is_decided)) {
    note_recipe(*kind_, results);
    return;
  }
  std::optional<State> pool;
  if (kind_ == Kind::kAmong && fills_storage(changed.front())) {
    const at::Tensor& source = source_of(operation_, arguments_).toTensor();
    if (source.dtype() == changed.front().dtype()) pool = values_.state_of(source);
  }
  for (const at::Tensor& tensor : changed) values_.forget(tensor);
  if (pool) values_.set(changed.front(), {Kind::kAmong, pool->recipe, pool->operand});
}

void KnownValues::Call::note_recipe(Kind kind, const std::vector<at::Tensor>& results) {
  Recipe recipe{operation_};
  std::vector<std::pair<at::Tensor, std::size_t>> outcomes;
  bool is_complete = true;
  const auto add_operand = [&](const at::Tensor& tensor, bool is_read, bool is_written) {
    const auto state = is_read ? values_.state_of(tensor) : std::nullopt;
    // A storage that grew has lost its values, and a large mask is not worth counting.
    const bool is_mask = kind != Kind::kExact && is_small(tensor);
    is_complete = is_complete && (!is_read || state || tensor.numel() == 0 || is_mask);
    if (is_written) outcomes.emplace_back(tensor, recipe.operands.size());
    recipe.operands.push_back({.placement = Placement(tensor), .is_written = is_written});
    if (state) recipe.operands.back().before = {state->recipe, state->operand};
  };
  for (std::size_t index = 0; index < arguments_.size(); ++index) {
    const c10::IValue argument = arguments_[index].isDevice() ? c10::Device(at::kCPU) : arguments_[index];
    recipe.arguments.push_back(map_tensors(argument, [&](const at::Tensor& tensor) {
      if (!tensor.is_cuda()) return snapshot(tensor);
      add_operand(tensor, !only_writes(operation_, index) || !fills_storage(tensor),
                  writes(operation_.schema().arguments()[index]));
      return values_.placeholder_;
    }));
  }
  for (const at::Tensor& result : results) add_operand(result, false, true);

  const std::size_t number = is_complete ? values_.recipes_->add(std::move(recipe)) : 0;
  for (const auto& [tensor, operand] : outcomes) {
    values_.forget(tensor);
    if (is_complete) values_.set(tensor, {kind, number, operand});
  }
}

KnownValues::KnownValues(const PhantomDevice& device)
    : device_(device), recipes_(std::make_unique<Recipes>()), placeholder_(at::empty({0}, at::kMeta)) {}

KnownValues::~KnownValues() = default;

at::Tensor KnownValues::find(const at::Tensor& tensor, Kind kind) {
  if (tensor.numel() == 0) return kind == Kind::kExact ? at::empty(tensor.sizes(), tensor.scalar_type()) : at::Tensor();
  const auto state = state_of(tensor);
  if (!state || state->kind != kind) return {};
  const at::Tensor image = recipes_->image_of({state->recipe, state->operand});
  if (!image.defined()) return {};
  if (kind != Kind::kAmong) return Placement(tensor).view_of(image);
  return image.numel() % tensor.element_size() == 0 ? image.view(tensor.scalar_type()) : at::Tensor();
}

void KnownValues::forget(const at::Tensor& tensor) {
  if (const auto storage = device_.storage_of(tensor); storage && *storage < states_.size()) states_[*storage].reset();
}

std::optional<KnownValues::State> KnownValues::state_of(const at::Tensor& tensor) const {
  const auto storage = device_.storage_of(tensor);
  return storage && *storage < states_.size() && !tensor.is_conj() && !tensor.is_neg() ? states_[*storage]
                                                                                       : std::nullopt;
}

bool KnownValues::is_exact(const at::Tensor& tensor) const {
  if (tensor.is_cpu()) return is_small(tensor) && has_values(tensor);
  const auto state = state_of(tensor);
  return tensor.is_cuda() && (state ? state->kind == Kind::kExact : tensor.numel() == 0);
}

void KnownValues::set(const at::Tensor& tensor, const State& state) {
  states_.resize(device_.allocations().size());
  if (const auto storage = device_.storage_of(tensor)) states_[*storage] = state;
}

}  // namespace memcast
