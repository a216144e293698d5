#pragma once

#include <ATen/core/Tensor.h>

#include <unordered_set>
#include <vector>

#include "support/bytes.h"

namespace memcast {

/// The indices and the values of a sparse tensor. Any other is its own only part.
std::vector<at::Tensor> dense_parts(const at::Tensor& tensor);

/// Counts model data: each storage once, rounded up to 512 bytes.
class ModelData {
 public:
  void clear();
  void add(const at::Tensor& tensor);

  /// Counts the parameter's gradient from the next reading on. This keeps a reading from visiting every parameter.
  void expect_gradient(const at::Tensor& parameter) { expected_.push_back(parameter); }

  Bytes read();

 private:
  std::unordered_set<const c10::StorageImpl*> counted_;
  std::vector<at::Tensor> expected_;
  Bytes bytes_ = 0;
};

}  // namespace memcast
