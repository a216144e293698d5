#pragma once

#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "ir/input_spec.h"
#include "ir/program.h"

namespace memcast {

struct TensorArgument {
  std::string name;
  std::vector<std::int64_t> shape;
  c10::ScalarType dtype = c10::kFloat;
  bool dtype_inferred = false;
};

/// A tensor to make, or a default value.
using Argument = std::variant<TensorArgument, c10::IValue>;

bool takes_tensor(const c10::Argument& argument);

/// The arguments of `forward`, without `self`.
std::span<const c10::Argument> forward_arguments(const Program& program);

/// The dtype for an argument of `forward` that was given none: what its use demands, or else that of the weights.
c10::ScalarType infer_dtype(const Program& program, std::size_t argument,
                            std::optional<c10::ScalarType> weights_cast_to);

/// Gives the specs to the tensor arguments of `forward`, in order. Throws BadInput.
std::vector<Argument> bind_inputs(const Program& program, std::span<const InputSpec> specs,
                                  std::optional<c10::ScalarType> weights_cast_to);

}  // namespace memcast
