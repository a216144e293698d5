#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/program/program.h"
#include "job/input_request.h"
#include "job/setup.h"

namespace memcast {

struct TensorArgument {
  std::string name;  ///< `ids`, or `batch.ids` for one inside another argument.
  std::vector<std::int64_t> shape;
  c10::ScalarType dtype = c10::kFloat;
  bool dtype_inferred = false;
  std::optional<double> fill;
  std::vector<std::int64_t> layout;  ///< Its dimensions from the outermost in memory on. Empty if it is contiguous.
  bool requires_grad = false;
};

struct BoundInputs {
  std::vector<c10::IValue> values;      ///< One for each argument. A Meta tensor stands for each tensor to make.
  std::vector<TensorArgument> tensors;  ///< In the order of those stand-ins.
  std::vector<PlainArgument> others;
  bool are_examples = false;  ///< None was given, and these are the ones that the file was traced with.
};

/// The arguments of the program's method, without `self`.
std::span<const c10::Argument> arguments_of(const Program& program);

/// Of an argument that is a dict: its example's, or else those that the graph looks up.
std::vector<std::string> keys_of_argument(const Program& program, std::size_t argument);

/// For a tensor that was given no dtype: its example's, or what its use demands, or else that of the weights.
c10::ScalarType infer_dtype(const Program& program, std::size_t argument, std::span<const c10::IValue> keys,
                            std::optional<c10::ScalarType> weights_cast_to);

/// Float32 unless all floating-point weights have one other dtype.
c10::ScalarType dtype_of_weights(const Program& program);

/// Throws BadInput.
BoundInputs bind_inputs(const Program& program, const InputRequest& request,
                        std::optional<c10::ScalarType> weights_cast_to);

}  // namespace memcast
