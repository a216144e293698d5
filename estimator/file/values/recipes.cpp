#include "estimator/file/values/recipes.h"

#include <ATen/core/LegacyTypeDispatch.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/ones.h>
#include <ATen/record_function.h>

#include <set>

#include "support/torch/values.h"

namespace memcast {
namespace {

// In one run. It keeps the time and the host memory of an estimate small, whatever the model reads.
constexpr Bytes kMostComputedBytes = 128 * kMiB;

}  // namespace

Placement::Placement(const at::Tensor& tensor)
    : dtype(tensor.scalar_type()),
      sizes(tensor.sizes()),
      strides(tensor.strides()),
      offset(tensor.storage_offset()),
      storage_bytes(tensor.numel() > 0 ? static_cast<Bytes>(tensor.storage().nbytes()) : 0) {}

at::Tensor Placement::view_of(const at::Tensor& image) const {
  if (storage_bytes == 0) return at::empty(sizes, dtype);
  return at::empty({0}, dtype).set_(image.storage(), offset, sizes, strides);
}

std::size_t Recipes::add(Recipe recipe) {
  recipes_.push_back(std::move(recipe));
  return recipes_.size() - 1;
}

at::Tensor Recipes::image_of(const Contents& contents) {
  // A loop in the model makes a chain of any length, so this does not recurse.
  std::set<std::size_t> needed;
  Bytes bytes = computed_bytes_;
  for (std::vector<std::size_t> waiting{contents.recipe}; !waiting.empty();) {
    const std::size_t next = waiting.back();
    waiting.pop_back();
    if (recipes_[next].has_run || !needed.insert(next).second) continue;
    for (const Recipe::Operand& operand : recipes_[next].operands) {
      if (operand.before) waiting.push_back(operand.before->recipe);
      if (operand.is_written) bytes += operand.placement.storage_bytes;
    }
    if (bytes > kMostComputedBytes) return {};
  }
  computed_bytes_ = bytes;

  const at::DisableRecordFunctionGuard unseen;
  const at::AutoDispatchBelowADInplaceOrView without_autograd;
  for (const std::size_t number : needed) {
    Recipe& recipe = recipes_[number];
    recipe.has_run = true;
    try {
      run(recipe);
    } catch (const c10::Error&) {
      for (Recipe::Operand& operand : recipe.operands) operand.after.reset();
    }
  }
  return recipes_[contents.recipe].operands[contents.operand].after;
}

void Recipes::run(Recipe& recipe) const {
  auto next = recipe.operands.begin();
  const auto take_operand = [&] {
    Recipe::Operand& operand = *next++;
    const at::Tensor image = operand.before ? recipes_[operand.before->recipe].operands[operand.before->operand].after
                                            : at::ones({operand.placement.storage_bytes}, at::kByte);
    TORCH_CHECK(image.defined(), "an operand could not be computed");
    if (operand.is_written) operand.after = image.clone();
    return operand.placement.view_of(operand.is_written ? operand.after : image);
  };
  std::vector<c10::IValue> stack;
  stack.reserve(recipe.arguments.size());
  for (const c10::IValue& argument : recipe.arguments) {
    stack.push_back(
        map_tensors(argument, [&](const at::Tensor& given) { return given.is_meta() ? take_operand() : given; }));
  }
  recipe.operation.callBoxed(stack);
  if (next == recipe.operands.end()) return;  // It wrote into its arguments.

  for (const c10::IValue& result : stack) {
    for_each_tensor(result, [&](const at::Tensor& computed) {
      TORCH_CHECK(next != recipe.operands.end() && computed.sizes() == at::IntArrayRef(next->placement.sizes),
                  "the CPU gives other results than CUDA");
      take_operand().copy_(computed);
    });
  }
}

}  // namespace memcast
