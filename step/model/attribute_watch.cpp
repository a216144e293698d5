#include "step/model/attribute_watch.h"

#include <ATen/core/class_type.h>
#include <torch/csrc/autograd/function.h>

#include <bit>
#include <cmath>

#include "support/torch/values.h"

namespace memcast {
namespace {

/// Floats on the GPU that are merely replaced, as a stored attention map is, leave the same print.
void add_print(const at::Tensor& tensor, bool is_buffer, std::vector<double>& print) {
  print.insert(print.end(), tensor.sizes().begin(), tensor.sizes().end());
  // The longest way from it to a parameter grows if it is computed from its own last value.
  if (tensor.grad_fn()) print.push_back(static_cast<double>(tensor.grad_fn()->topological_nr()));
  if (is_buffer) return;  // The values of one that changes are taken as data.
  print.push_back(static_cast<double>(tensor.is_inference() ? 0 : tensor._version()));
  if (tensor.is_cpu())
    print.push_back(static_cast<double>(std::bit_cast<std::uintptr_t>(tensor.unsafeGetTensorImpl())));
}

std::vector<double> print_of(const c10::IValue& value, bool is_buffer) {
  std::vector<double> print;
  if (value.isInt() || value.isDouble() || value.isBool()) print.push_back(value.toScalar().toDouble());
  if (value.isList()) print.push_back(static_cast<double>(value.toListRef().size()));
  if (value.isGenericDict()) print.push_back(static_cast<double>(value.toGenericDict().size()));
  if (is_plain_object(value)) {
    for (const c10::IValue& slot : value.toObjectRef().slots()) {
      std::ranges::copy(print_of(slot, is_buffer), std::back_inserter(print));
    }
  }
  for_each_tensor(value, [&](const at::Tensor& tensor) { add_print(tensor, is_buffer, print); });
  std::erase_if(print, [](double number) { return std::isnan(number); });  // It would differ from itself.
  return print;
}

}  // namespace

AttributeWatch::Prints AttributeWatch::take_prints() const {
  Prints prints;
  for (std::size_t index = 0; index < modules_.size(); ++index) {
    const c10::ivalue::Object& module = *modules_[index].object;
    const c10::ClassTypePtr type = module.type();
    for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
      if (type->is_parameter(slot) || module.getSlot(slot).isModule()) continue;
      prints[{index, slot}] = print_of(module.getSlot(slot), type->is_buffer(slot));
    }
  }
  return prints;
}

std::vector<std::string> AttributeWatch::changed() const {
  std::vector<std::string> paths;
  for (const auto& [place, print] : take_prints()) {
    if (const auto before = before_.find(place); before != before_.end() && before->second == print) continue;
    const TreeModule& module = modules_[place.first];
    paths.push_back(module.path + (module.path.empty() ? "" : ".") +
                    module.object->type()->getAttributeName(place.second));
  }
  return paths;
}

}  // namespace memcast
