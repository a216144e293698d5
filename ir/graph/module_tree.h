#pragma once

#include <ATen/core/ivalue.h>

#include <string>
#include <vector>

namespace memcast {

using ObjectPtr = c10::intrusive_ptr<c10::ivalue::Object>;

struct TreeModule {
  std::string path;  ///< Empty for the root. A module that has several paths goes by the first.
  std::string type;
  ObjectPtr object;
};

/// Each module once, parents before children.
std::vector<TreeModule> list_modules(const ObjectPtr& root);

enum class SlotKind : std::uint8_t { kParameter, kBuffer, kAttribute };

/// The slots of one kind that hold a tensor, in the module's own order.
std::vector<std::size_t> tensor_slots(const c10::ivalue::Object& module, SlotKind kind);

}  // namespace memcast
