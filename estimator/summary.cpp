#include <fmt/format.h>

#include <unordered_set>

#include "estimator/estimate.h"
#include "ir/dtypes.h"
#include "ir/input_binding.h"
#include "ir/module_tree.h"
#include "report/table.h"
#include "support/text.h"

namespace memcast {
namespace {

std::string describe_tensors(const std::vector<TreeModule>& modules, SlotKind kind) {
  std::unordered_set<const void*> seen;
  std::int64_t elements = 0;
  Bytes bytes = 0;
  for (const TreeModule& module : modules) {
    for (const std::size_t slot : tensor_slots(*module.object, kind)) {
      const at::Tensor& tensor = module.object->getSlot(slot).toTensor();
      if (!seen.insert(tensor.unsafeGetTensorImpl()).second) continue;
      elements += tensor.numel();
      bytes += tensor.numel() * tensor.element_size();
    }
  }
  return fmt::format("{} in {}, {}", fmt::group_digits(elements), count_of(seen.size(), "tensor"), format_bytes(bytes));
}

std::string describe_argument(const Program& program, std::size_t index) {
  const c10::Argument& argument = forward_arguments(program)[index];
  std::string text = fmt::format("{}: {}", argument.name(), argument.type()->annotation_str());
  if (const auto& fallback = argument.default_value()) text += " = " + c10::str(*fallback);
  if (takes_tensor(argument)) text += fmt::format(", taken as {}", name_of(infer_dtype(program, index, std::nullopt)));
  return text;
}

}  // namespace

std::string summarize(const std::filesystem::path& model) {
  const Program program = load_program(model);
  const std::vector<TreeModule> modules = list_modules(program.root._ivalue());
  Table table("<<");
  table.add({"Model", fmt::format("{}, {}", modules.front().type, count_of(modules.size(), "module"))});
  table.add({"Parameters", describe_tensors(modules, SlotKind::kParameter)});
  table.add({"Buffers", describe_tensors(modules, SlotKind::kBuffer)});
  for (std::size_t index = 0; index < forward_arguments(program).size(); ++index) {
    table.add({"Argument", describe_argument(program, index)});
  }
  return fmt::format("{}\n{}", printable(program.name), table.render());
}

}  // namespace memcast
