// Operator calls that are noted as they run on the phantom device, and computed on the CPU only if the model asks.
#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <vector>

#include "support/bytes.h"

namespace memcast {

/// How a tensor lies in its storage.
struct Placement {
  explicit Placement(const at::Tensor& tensor);

  /// The same view of a CPU tensor of bytes that stands for the storage.
  [[nodiscard]] at::Tensor view_of(const at::Tensor& image) const;

  at::ScalarType dtype;
  at::DimVector sizes;
  at::DimVector strides;
  std::int64_t offset;
  Bytes storage_bytes;
};

/// The bytes that a recipe leaves in the storage of one of its operands.
struct Contents {
  std::size_t recipe = 0;
  std::size_t operand = 0;
};

struct Recipe {
  struct Operand {
    Placement placement;
    std::optional<Contents> before;  ///< Without it, each byte is 1, which makes a tensor of bools all true.
    bool is_written = false;
    at::Tensor after;  ///< The image of a written storage, once it is computed.
  };

  c10::OperatorHandle operation;
  std::vector<c10::IValue> arguments;  ///< A Meta tensor stands for each tensor on the GPU.
  std::vector<Operand> operands;       ///< Those tensors in order, and then the operator's results.
  bool has_run = false;
};

class Recipes {
 public:
  /// The recipe may use the contents of earlier ones. Returns its number.
  std::size_t add(Recipe recipe);

  /// The storage as a CPU tensor of bytes. It is undefined if that takes too much, or the CPU lacks a kernel.
  at::Tensor image_of(const Contents& contents);

 private:
  void run(Recipe& recipe) const;

  std::vector<Recipe> recipes_;
  Bytes computed_bytes_ = 0;
};

}  // namespace memcast
