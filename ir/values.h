#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

namespace memcast {

/// Visits the defined tensors in a value, through tuples, lists and dicts, in order.
template <class Visit>
void for_each_tensor(const c10::IValue& value, const Visit& visit) {
  if (value.isTensor()) {
    if (value.toTensor().defined()) visit(value.toTensor());
  } else if (value.isTuple()) {
    for (const c10::IValue& element : value.toTupleRef().elements()) for_each_tensor(element, visit);
  } else if (value.isList()) {
    for (const c10::IValue& element : value.toListRef()) for_each_tensor(element, visit);
  } else if (value.isGenericDict()) {
    for (const auto& entry : value.toGenericDict()) for_each_tensor(entry.value(), visit);
  }
}

/// The value with its tensors replaced, in the same order. Its lists and dicts are new ones.
template <class Replace>
c10::IValue map_tensors(const c10::IValue& value, const Replace& replace) {
  if (value.isTensor()) return value.toTensor().defined() ? replace(value.toTensor()) : value;
  if (value.isTuple()) {
    std::vector<c10::IValue> elements = value.toTupleRef().elements().vec();
    for (c10::IValue& element : elements) element = map_tensors(element, replace);
    return c10::ivalue::Tuple::createNamed(std::move(elements), value.toTupleRef().type());
  }
  if (value.isList()) {
    const c10::impl::GenericList list = value.toList().copy();
    for (std::size_t index = 0; index < list.size(); ++index) list.set(index, map_tensors(list.get(index), replace));
    return list;
  }
  if (value.isGenericDict()) {
    const c10::impl::GenericDict dict = value.toGenericDict().copy();
    for (const auto& entry : dict) entry.setValue(map_tensors(entry.value(), replace));
    return dict;
  }
  return value;
}

}  // namespace memcast
