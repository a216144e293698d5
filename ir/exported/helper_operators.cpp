#include "ir/exported/helper_operators.h"

#include <ATen/ScalarOps.h>
#include <ATen/autocast_mode.h>
#include <fmt/format.h>
#include <torch/csrc/jit/runtime/custom_operator.h>

#include "ir/graph/side_effects.h"
#include "support/text.h"

namespace memcast::exported {
namespace {

using torch::jit::pop;
using torch::jit::Stack;

/// As Python passes a number for a tensor: it stays on the CPU, and does not raise the result's dtype.
void wrap_number(Stack& stack) { stack.back() = at::native::wrapped_scalar_tensor(stack.back().toScalar()); }

void swap_grad_mode(Stack& stack) {
  const bool before = at::GradMode::is_enabled();
  at::GradMode::set_enabled(stack.back().toBool());
  stack.back() = before;
}

/// Whatever device it was exported on, the model runs on the GPU.
void swap_autocast(Stack& stack) {
  const auto dtype = pop(stack).toOptional<c10::ScalarType>();
  const bool is_enabled = pop(stack).toBool();
  torch::jit::push(stack, at::autocast::is_autocast_enabled(at::kCUDA), at::autocast::get_autocast_dtype(at::kCUDA));
  at::autocast::set_autocast_enabled(at::kCUDA, is_enabled);
  if (dtype) at::autocast::set_autocast_dtype(at::kCUDA, *dtype);
}

void require(Stack& stack) {
  const c10::IValue message = pop(stack);
  TORCH_CHECK(pop(stack).toBool(), message.toStringRef());
}

std::string describe_range(std::int64_t lowest, std::int64_t highest) {
  if (lowest == highest) return fmt::format("as fixed at {}", lowest);
  return highest == std::numeric_limits<std::int64_t>::max() ? fmt::format("for {} and up", lowest)
                                                             : fmt::format("for {} to {}", lowest, highest);
}

void require_shape(Stack& stack) {
  const std::string name = pop(stack).toStringRef();
  const std::vector<std::int64_t> highest = pop(stack).toIntVector();
  const std::vector<std::int64_t> lowest = pop(stack).toIntVector();
  const std::vector<std::int64_t> sizes = pop(stack).toTensor().sizes().vec();
  TORCH_CHECK(sizes.size() == lowest.size(), name, " has ", count_of(sizes.size(), "dimension"),
              ", and was exported with ", lowest.size());
  for (std::size_t index = 0; index < sizes.size(); ++index) {
    TORCH_CHECK(lowest[index] <= sizes[index] && sizes[index] <= highest[index], "dimension ", index, " of ", name,
                " is ", sizes[index], ", and was exported ", describe_range(lowest[index], highest[index]));
  }
}

void register_helpers() {
  static const torch::jit::RegisterOperators kHelpers({
      with_side_effects("memcast::wrap_number(Scalar number) -> Tensor", wrap_number),
      with_side_effects("memcast::swap_grad_mode(bool enabled) -> bool", swap_grad_mode),
      with_side_effects("memcast::swap_autocast(bool enabled, int? dtype) -> (bool, int)", swap_autocast),
      with_side_effects("memcast::require(bool condition, str message) -> ()", require),
      with_side_effects("memcast::require_shape(Tensor input, int[] lowest, int[] highest, str name) -> ()",
                        require_shape),
  });
}

}  // namespace

torch::jit::Node* insert_helper(torch::jit::Graph& graph, const std::string& name,
                                c10::ArrayRef<torch::jit::Value*> inputs) {
  register_helpers();
  torch::jit::Node* node = graph.insertNode(graph.create(c10::Symbol::fromQualString("memcast::" + name), inputs, 0));
  const auto& helpers = torch::jit::getAllOperatorsFor(node->kind());
  for (const c10::Argument& result : helpers.at(0)->schema().returns()) node->addOutput()->setType(result.type());
  TORCH_CHECK(node->maybeOperator() != nullptr, "the arguments of ", name, " have the wrong types");
  return node;
}

void insert_requirement(torch::jit::Graph& graph, torch::jit::Value* condition, const std::string& message) {
  insert_helper(graph, "require", {condition, graph.insertConstant(message)});
}

torch::jit::Value* as_scalar(torch::jit::Value* number) {
  if (number->type()->kind() != c10::TypeKind::BoolType) return number;
  return number->owningGraph()->insertUncheckedCast(number, c10::NumberType::get());
}

}  // namespace memcast::exported
