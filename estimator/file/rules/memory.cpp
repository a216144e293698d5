// Making, resizing and copying tensors.
#include <ATen/EmptyTensor.h>
#include <ATen/TensorIterator.h>
#include <ATen/native/Copy.h>
#include <ATen/native/TensorFactories.h>
#include <ATen/ops/arange.h>

#include "estimator/file/rules/kit.h"
#include "estimator/file/rules/reading_values.h"

namespace memcast::rules {
namespace {

constexpr c10::DispatchKeySet kCudaKey(c10::DispatchKey::CUDA);

using Dtype = std::optional<at::ScalarType>;

Tensor noted(const at::TensorBase& tensor) {
  PhantomDevice::current().note_shape(tensor);
  return Tensor(tensor);
}

Tensor empty(IntArrayRef sizes, Dtype dtype, Unused /*layout*/, Unused /*device*/, Unused /*pinned*/,
             std::optional<MemoryFormat> format) {
  return noted(
      at::detail::empty_generic(sizes, PhantomDevice::allocator(), kCudaKey, c10::dtype_or_default(dtype), format));
}

Tensor empty_strided(IntArrayRef sizes, IntArrayRef strides, Dtype dtype) {
  return noted(at::detail::empty_strided_generic(sizes, strides, PhantomDevice::allocator(), kCudaKey,
                                                 c10::dtype_or_default(dtype)));
}

// Autograd's zero gradients have sizes and no storage.
Tensor zero_tensor(IntArrayRef sizes, Dtype dtype) {
  static at::native::ZeroTensorAllocator allocator({at::kCUDA, 0});
  return at::detail::empty_generic(sizes, &allocator, kCudaKey.add(c10::DispatchKey::ZeroTensor),
                                   c10::dtype_or_default(dtype), std::nullopt);
}

// A storage never shrinks. One that grows has both its blocks for a moment.
void resize(const Tensor& self, IntArrayRef sizes, std::optional<MemoryFormat> format) {
  c10::TensorImpl& impl = *self.unsafeGetTensorImpl();
  at::detail::check_size_nonnegative(sizes);
  if (self.sizes() != sizes) impl.set_sizes_contiguous(sizes);
  if (format) impl.empty_tensor_restride(*format);
  const std::size_t needed = at::detail::computeStorageNbytes(self.sizes(), self.strides(), self.itemsize(),
                                                              static_cast<std::size_t>(self.storage_offset()));
  if (needed <= self.storage().nbytes()) return;
  self.storage().set_data_ptr_noswap(PhantomDevice::allocator()->allocate(needed));
  self.storage().set_nbytes(needed);
  noted(self);
}

// A copy within the card needs nothing. One to or from the host moves contiguous bytes, and converts on the host,
// unless it is an asynchronous download.
void copy(at::TensorIterator& operands, bool non_blocking) {
  const Tensor& to = operands.tensor(0);
  const Tensor& from = operands.tensor(1);
  if (to.is_cpu()) download_values(to, from);
  if (to.device() == from.device() || (to.dtype() == from.dtype() && operands.is_contiguous())) return;
  if (to.is_cuda()) {
    const Tensor landing = contiguous_output(to);
  } else {
    const Tensor sent = (non_blocking ? from.to(to.scalar_type()) : from).expand_as(to).contiguous();
  }
}

void size_range(const Tensor& out, int64_t count) {
  if (out.numel() != count) out.resize_({count});
  const Tensor filled = contiguous_output(out);
}

void arange(const at::Scalar& start, const at::Scalar& end, const at::Scalar& step, const Tensor& out) {
  size_range(out, at::arange(start, end, step, out.options().device(at::kMeta)).numel());
}

void linspace(Unused /*start*/, Unused /*end*/, int64_t steps, const Tensor& out) { size_range(out, steps); }

void logspace(Unused /*start*/, Unused /*end*/, int64_t steps, Unused /*base*/, const Tensor& out) {
  size_range(out, steps);
}

void eye(int64_t rows, int64_t columns, const Tensor& out) { out.resize_({rows, columns}); }

}  // namespace

void add_memory(RuleBook& book) {
  book.kernel({"empty.memory_format"}, empty);
  book.kernel({"empty_strided"}, empty_strided);
  book.kernel({"_efficientzerotensor"}, zero_tensor);
  book.kernel({"resize_"}, resize);
  book.kernel({"zero_"}, allocates_nothing);
  book.kernel({"arange.start_out"}, arange);
  book.kernel({"linspace.out"}, linspace);
  book.kernel({"logspace.out"}, logspace);
  book.kernel({"eye.m_out"}, eye);
  book.host_code({"copy_"});  // It has no CUDA kernel, and is listed so that known values are followed through it.
  at::native::copy_stub.set_cuda_dispatch_ptr(copy);
}

}  // namespace memcast::rules
