#pragma once

#include <ATen/core/Tensor.h>
#include <caffe2/serialize/inline_container.h>

#include <map>
#include <string>

#include "ir/exported/document.h"

namespace memcast::exported {

/// Where a tensor's bytes are, and what its table says of it.
struct Payload {
  std::string record;
  Document entry;
};

/// By the tensor's name.
std::map<std::string, Payload> read_payloads(caffe2::serialize::PyTorchStreamReader& zip, const std::string& model);

/// The parameters, buffers and constants of one exported program.
class Weights {
 public:
  Weights(caffe2::serialize::PyTorchStreamReader& zip, const std::string& model, bool read_values);

  /// `example` describes the tensor as the graph takes it. Names that share their bytes get one tensor.
  at::Tensor load(const std::string& name, const Document& example);

  /// It was saved from the meta device or with fake tensors, which leaves no sign of what is tied.
  [[nodiscard]] bool lacks_values() const { return lacks_values_; }

 private:
  at::Tensor make(const Document& meta, const std::string& record);

  caffe2::serialize::PyTorchStreamReader& zip_;
  bool read_values_;
  bool lacks_values_ = false;
  std::map<std::string, Payload> payloads_;
  std::map<std::string, at::Tensor> loaded_;  ///< By record and view.
};

Document read_document(caffe2::serialize::PyTorchStreamReader& zip, const std::string& record);

}  // namespace memcast::exported
