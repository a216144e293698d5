#include "step/model/model_data.h"

#include <ATen/SparseTensorImpl.h>

namespace memcast {

std::vector<at::Tensor> dense_parts(const at::Tensor& tensor) {
  if (!tensor.is_sparse()) return {tensor};
  const auto& sparse = *static_cast<const at::SparseTensorImpl*>(tensor.unsafeGetTensorImpl());
  return {sparse.indices(), sparse.values()};
}

void ModelData::clear() { *this = {}; }

void ModelData::add(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_cuda()) return;
  for (const at::Tensor& part : dense_parts(tensor)) {
    if (!counted_.insert(part.storage().unsafeGetStorageImpl()).second) continue;
    bytes_ += round_to_block(static_cast<Bytes>(part.storage().nbytes()));
  }
}

Bytes ModelData::read() {
  for (const at::Tensor& parameter : expected_) add(parameter.grad());
  expected_.clear();
  return bytes_;
}

}  // namespace memcast
