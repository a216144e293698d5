#include "step/model_data.h"

namespace memcast {

void ModelData::clear() { *this = {}; }

void ModelData::add(const at::Tensor& tensor) {
  if (tensor.defined() && tensor.is_cuda() && counted_.insert(tensor.storage().unsafeGetStorageImpl()).second) {
    bytes_ += round_to_block(static_cast<Bytes>(tensor.storage().nbytes()));
  }
}

Bytes ModelData::read() {
  for (const at::Tensor& parameter : expected_) add(parameter.grad());
  expected_.clear();
  return bytes_;
}

}  // namespace memcast
