// Calls a typed rule with the arguments on the dispatcher's stack.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace memcast::boxing {

using Values = std::vector<c10::IValue>;

template <class Parameter>
auto unbox(const c10::IValue& value) {
  if constexpr (std::is_same_v<Parameter, at::Tensor>) {
    return value.isNone() ? at::Tensor() : value.toTensor();
  } else if constexpr (std::is_same_v<Parameter, c10::IntArrayRef>) {
    return value.toDimVector();
  } else {
    return value.to<Parameter>();
  }
}

template <class Result>
Values box(Result result) {
  return {c10::IValue(std::move(result))};
}

template <class... Results>
Values box(std::tuple<Results...> results) {
  return std::apply([](Results&... each) { return Values{c10::IValue(std::move(each))...}; }, results);
}

/// Passes as many arguments as the rule takes. A rule that returns nothing gives no values.
template <class Result, class... Parameters>
Values call(Result (*rule)(Parameters...), std::span<const c10::IValue> arguments) {
  TORCH_INTERNAL_ASSERT(sizeof...(Parameters) <= arguments.size(), "a rule takes more arguments than its operator");
  return [&]<std::size_t... kIndex>(std::index_sequence<kIndex...>) -> Values {
    if constexpr (std::is_void_v<Result>) {
      rule(unbox<std::decay_t<Parameters>>(arguments[kIndex])...);
      return {};
    } else {
      return box(rule(unbox<std::decay_t<Parameters>>(arguments[kIndex])...));
    }
  }(std::index_sequence_for<Parameters...>());
}

}  // namespace memcast::boxing
