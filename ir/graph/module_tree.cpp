#include "ir/graph/module_tree.h"

#include <ATen/core/class_type.h>

#include <unordered_set>

namespace memcast {
namespace {

void list_from(const ObjectPtr& module, const std::string& path, std::unordered_set<const void*>& seen,
               std::vector<TreeModule>& modules) {
  if (!seen.insert(module.get()).second) return;
  const c10::ClassTypePtr type = module->type();
  modules.push_back({path, type->name().value_or(c10::QualifiedName("Module")).name(), module});
  for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
    if (!module->getSlot(slot).isModule()) continue;
    const std::string& name = type->getAttributeName(slot);
    list_from(module->getSlot(slot).toObject(), path.empty() ? name : (path + '.').append(name), seen, modules);
  }
}

SlotKind kind_of(const c10::ClassType& type, std::size_t slot) {
  if (type.is_parameter(slot)) return SlotKind::kParameter;
  return type.is_buffer(slot) ? SlotKind::kBuffer : SlotKind::kAttribute;
}

}  // namespace

std::vector<TreeModule> list_modules(const ObjectPtr& root) {
  std::unordered_set<const void*> seen;
  std::vector<TreeModule> modules;
  list_from(root, "", seen, modules);
  return modules;
}

std::vector<std::size_t> tensor_slots(const c10::ivalue::Object& module, SlotKind kind) {
  const c10::ClassTypePtr type = module.type();
  std::vector<std::size_t> slots;
  for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
    const c10::IValue& value = module.getSlot(slot);
    if (value.isTensor() && value.toTensor().defined() && kind_of(*type, slot) == kind) slots.push_back(slot);
  }
  return slots;
}

}  // namespace memcast
