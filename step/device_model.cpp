#include "step/device_model.h"

#include <ATen/ops/_sparse_coo_tensor_unsafe.h>
#include <ATen/ops/empty_like.h>

#include <unordered_map>
#include <unordered_set>

#include "ir/graph/dtypes.h"
#include "ir/graph/nodes.h"
#include "support/errors.h"

namespace memcast {
namespace {

std::vector<RoleTensor> tensors_in(const std::vector<TreeModule>& modules, SlotKind kind, Category category) {
  std::vector<RoleTensor> tensors;
  std::unordered_set<const void*> seen;
  for (std::size_t index = 0; index < modules.size(); ++index) {
    const c10::ivalue::Object& module = *modules[index].object;
    for (const std::size_t slot : tensor_slots(module, kind)) {
      const at::Tensor& tensor = module.getSlot(slot).toTensor();
      if (!seen.insert(tensor.unsafeGetTensorImpl()).second) continue;
      tensors.push_back({tensor, {category, index, module.type()->getAttributeName(slot)}});
    }
  }
  return tensors;
}

class Uploader {
 public:
  Uploader(const StepOptions& options, bool has_weights)
      : dtype_(parse_dtype(options.dtype)), channels_last_(options.channels_last), has_weights_(has_weights) {}

  /// Children first, then parameters, then buffers.
  ObjectPtr copy_with_weights(const ObjectPtr& original) {
    if (const auto done = modules_.find(original.get()); done != modules_.end()) return done->second;
    ObjectPtr module = modules_[original.get()] = original->copy();
    for (std::size_t slot = 0; slot < module->slots().size(); ++slot) {
      if (module->getSlot(slot).isModule()) module->setSlot(slot, copy_with_weights(module->getSlot(slot).toObject()));
    }
    for (const std::size_t slot : tensor_slots(*module, SlotKind::kParameter)) {
      const at::Tensor& parameter = module->getSlot(slot).toTensor();
      at::Tensor& uploaded = tensors_[parameter.unsafeGetTensorImpl()];
      if (!uploaded.defined()) uploaded = upload_weight(parameter);
      module->setSlot(slot, uploaded);
    }
    // Python keeps parameters tied, but gives each module its own copy of a shared buffer.
    for (const std::size_t slot : tensor_slots(*module, SlotKind::kBuffer)) {
      module->setSlot(slot, upload_weight(module->getSlot(slot).toTensor()));
    }
    return module;
  }

  /// A plain attribute with its tensors uploaded. Containers are copied, since `forward` may change them.
  c10::IValue copy_attribute(const c10::IValue& value, const Role& role) {
    return map_tensors(value, [&](const at::Tensor& tensor) { return upload_constant(tensor, role); });
  }

  std::shared_ptr<torch::jit::Graph> with_constants(const std::shared_ptr<torch::jit::Graph>& graph, const Role& role) {
    bool has_any = false;
    for_each_constant(*graph, [&](const at::Tensor& tensor) { has_any = has_any || tensor.dim() > 0; });
    if (!has_any) return graph;  // Copying a graph is slow, and most have no constant to upload.
    auto copy = graph->copy();
    for_each_node(*copy->block(), [&](torch::jit::Node& node) {
      const c10::IValue value = copy_attribute(tensors_of_constant(node), role);
      if (value.isTensor()) {
        node.t_(c10::attr::value, value.toTensor());
      } else if (!value.isNone()) {
        node.ival_(c10::attr::value, value);
      }
    });
    return copy;
  }

  [[nodiscard]] const std::vector<RoleTensor>& constants() const { return constants_; }

 private:
  /// Tensors without dimensions do size arithmetic, and stay on the CPU.
  at::Tensor upload_constant(const at::Tensor& tensor, const Role& role) {
    if (const auto done = tensors_.find(tensor.unsafeGetTensorImpl()); done != tensors_.end()) return done->second;
    if (tensor.dim() == 0) return tensor;
    constants_.push_back({upload(tensor, tensor.scalar_type()), role});
    return tensors_[tensor.unsafeGetTensorImpl()] = constants_.back().tensor;
  }

  [[nodiscard]] at::Tensor upload_weight(const at::Tensor& tensor) const {
    return upload(tensor, dtype_ && tensor.is_floating_point() ? *dtype_ : tensor.scalar_type(),
                  channels_last_ ? channels_last_format(tensor.dim()) : std::nullopt);
  }

  [[nodiscard]] at::Tensor upload(const at::Tensor& tensor, c10::ScalarType dtype,
                                  std::optional<c10::MemoryFormat> format = std::nullopt) const {
    if (tensor.is_sparse() && !tensor.requires_grad()) {
      const at::Tensor indices = upload(tensor._indices(), at::kLong);
      const at::Tensor values = upload(tensor._values(), dtype);
      return at::_sparse_coo_tensor_unsafe(indices, values, tensor.sizes(), values.options().layout(at::kSparse),
                                           tensor.is_coalesced());
    }
    if (tensor.layout() != c10::kStrided || tensor.is_quantized() || tensor.is_nested()) {
      throw CannotTell("the model holds a nested or quantized tensor, or a sparse one that is trained or compressed",
                       "memcast follows dense tensors, and constant sparse ones in COO layout.");
    }
    const c10::Device gpu(c10::kCUDA, 0);
    // Python converts on the CPU. Weights that were never read have nothing to convert.
    const bool is_converted = dtype != tensor.scalar_type() || format;
    const at::Tensor uploaded = is_converted && !has_weights_
                                    ? at::empty_like(tensor, tensor.options().device(gpu).dtype(dtype), format)
                                    : tensor.to(dtype, /*non_blocking=*/false, /*copy=*/false, format).to(gpu);
    return uploaded.set_requires_grad(tensor.requires_grad());
  }

  std::optional<c10::ScalarType> dtype_;
  bool channels_last_;
  bool has_weights_;
  std::unordered_map<const void*, ObjectPtr> modules_;
  std::unordered_map<const void*, at::Tensor> tensors_;
  std::vector<RoleTensor> constants_;
};

}  // namespace

std::vector<RoleTensor> DeviceModel::buffers() const {
  return tensors_in(modules, SlotKind::kBuffer, Category::kBuffers);
}

std::optional<c10::MemoryFormat> channels_last_format(std::int64_t dimensions) {
  if (dimensions == 4) return c10::MemoryFormat::ChannelsLast;
  return dimensions == 5 ? std::optional(c10::MemoryFormat::ChannelsLast3d) : std::nullopt;
}

DeviceModel upload_model(const Program& program, const StepOptions& options) {
  const at::NoGradGuard no_grad;
  Uploader uploader(options, program.has_weights);
  DeviceModel model{.modules = list_modules(uploader.copy_with_weights(program.root._ivalue()))};
  for (std::size_t index = 0; index < model.modules.size(); ++index) {
    c10::ivalue::Object& module = *model.modules[index].object;
    const c10::ClassTypePtr type = module.type();
    for (std::size_t slot = 0; slot < type->numAttributes(); ++slot) {
      if (type->is_parameter(slot) || type->is_buffer(slot)) continue;
      const std::string& name = type->getAttributeName(slot);
      module.setSlot(slot, name == "training"
                               ? c10::IValue(options.mode == Mode::kTrain)
                               : uploader.copy_attribute(module.getSlot(slot), {Category::kConstants, index, name}));
    }
  }
  model.graph = uploader.with_constants(
      program.graph, program.provenance.is_frozen ? Role{.category = Category::kParameters, .name = "frozen weight"}
                                                  : Role{.name = "graph constant"});
  model.parameters = tensors_in(model.modules, SlotKind::kParameter, Category::kParameters);
  model.constants = uploader.constants();
  return model;
}

}  // namespace memcast
