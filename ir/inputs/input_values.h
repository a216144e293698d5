// Reads what a user gave for one argument, by that argument's type.
#pragma once

#include <functional>

#include "ir/inputs/input_binding.h"
#include "support/json.h"

namespace memcast {

/// Gives the dtype of the tensor that these keys lead to.
using InferDtype = std::function<c10::ScalarType(std::span<const c10::IValue>)>;

/// Throws BadInput.
void add_value(BoundInputs& bound, const c10::Argument& argument, const Json& given, const Dimensions& dimensions,
               const InferDtype& infer_dtype);

std::string python_text(const c10::IValue& value);

}  // namespace memcast
