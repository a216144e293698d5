#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/ivalue.h>

#include <algorithm>

namespace memcast {

/// An instance of a TorchScript class. A module is not one, nor is a class from C++, which holds a capsule.
inline bool is_plain_object(const c10::IValue& value) {
  return value.isObject() && !value.isModule() &&
         std::ranges::none_of(value.toObjectRef().slots(), &c10::IValue::isCapsule);
}

/// Visits the defined tensors in a value, through tuples, lists, dicts and objects, in order.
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
  } else if (is_plain_object(value)) {
    for (const c10::IValue& slot : value.toObjectRef().slots()) for_each_tensor(slot, visit);
  }
}

/// The value with its tensors replaced, in the same order. Its lists, dicts and objects are new ones.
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
  if (is_plain_object(value)) {
    const auto object = value.toObjectRef().copy();
    for (std::size_t slot = 0; slot < object->slots().size(); ++slot) {
      object->setSlot(slot, map_tensors(object->getSlot(slot), replace));
    }
    return object;
  }
  return value;
}

}  // namespace memcast
