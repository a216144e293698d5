#include "ir/input_binding.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "ir/dtype_inference.h"
#include "support/errors.h"
#include "support/text.h"

namespace memcast {
namespace {

c10::ScalarType dtype_of_weights(const Program& program) {
  std::set<c10::ScalarType> dtypes;
  for (const at::Tensor& parameter : program.root.parameters()) {
    if (parameter.is_floating_point()) dtypes.insert(parameter.scalar_type());
  }
  return dtypes.size() == 1 ? *dtypes.begin() : c10::kFloat;
}

[[noreturn]] void refuse_count(const Program& program, std::size_t given) {
  std::vector<std::string> names;
  for (const c10::Argument& argument : forward_arguments(program)) {
    if (takes_tensor(argument)) names.push_back(argument.name());
  }
  throw BadInput(fmt::format("{} takes {} ({}), and got {}", program.name, count_of(names.size(), "tensor"),
                             fmt::join(names, ", "), count_of(given, "shape")),
                 "Give one --input-shape for each, in order, as in --input-shape 8x128.");
}

}  // namespace

bool takes_tensor(const c10::Argument& argument) {
  return *argument.type() == *c10::TensorType::get() || *argument.type() == *c10::OptionalType::ofTensor();
}

std::span<const c10::Argument> forward_arguments(const Program& program) {
  return std::span(program.schema.arguments()).subspan(1);
}

c10::ScalarType infer_dtype(const Program& program, std::size_t argument,
                            std::optional<c10::ScalarType> weights_cast_to) {
  if (const auto demanded = dtype_demanded_of(*program.graph->inputs()[argument + 1])) return *demanded;
  return weights_cast_to ? *weights_cast_to : dtype_of_weights(program);
}

std::vector<Argument> bind_inputs(const Program& program, std::span<const InputSpec> specs,
                                  std::optional<c10::ScalarType> weights_cast_to) {
  std::vector<Argument> bound;
  std::size_t used = 0;
  for (const c10::Argument& argument : forward_arguments(program)) {
    const auto& fallback = argument.default_value();
    if (takes_tensor(argument) && used < specs.size()) {
      const InputSpec& spec = specs[used++];
      const auto dtype = spec.dtype ? *spec.dtype : infer_dtype(program, bound.size(), weights_cast_to);
      bound.emplace_back(TensorArgument{argument.name(), spec.shape, dtype, !spec.dtype});
    } else if (fallback) {
      bound.emplace_back(*fallback);
    } else if (takes_tensor(argument)) {
      refuse_count(program, specs.size());
    } else {
      throw BadInput(fmt::format("{} takes `{}: {}`, and only tensors can be given", program.name, argument.name(),
                                 argument.type()->annotation_str()),
                     "Give that argument a default, or export a wrapper whose forward takes tensors.");
    }
  }
  if (used < specs.size()) refuse_count(program, specs.size());
  return bound;
}

}  // namespace memcast
