// cuDNN's recurrent layers. PyTorch asks where each weight lies in one flat buffer, and for the sizes of two more.
#include <dlfcn.h>

#include <array>
#include <numeric>

#include "hardware/recurrent_sizes.h"
#include "null_gpu/stub.h"

namespace null_gpu {
namespace {

using memcast::Bytes;

struct Dropout {
  float share = 0;
};

struct Sequences {
  Bytes rows = 0;
};

struct Stack {
  memcast::RecurrentLayers layers;
  int dtype = 0;
  int directions = 1;
  int input = 0;
  int hidden = 0;
  int output = 0;  ///< Less than `hidden` with a projection.
  bool has_dropout = false;

  [[nodiscard]] Bytes element_size() const { return dtype <= 1 ? 4 << dtype : 2; }  // float, double, and the halves.
  [[nodiscard]] int gates() const { return static_cast<int>(layers.gates()); }

  /// A layer has a matrix for each gate's input, one for each gate's state, and perhaps the projection.
  [[nodiscard]] std::array<int, 3> matrix(int layer, int index) const {
    if (index == 2 * gates()) return {1, output < hidden ? output : 0, hidden};
    if (index >= gates()) return {1, hidden, output};
    return {1, hidden, layer < directions ? input : output * directions};
  }

  /// Each direction counts as a layer. Its biases follow its matrices.
  [[nodiscard]] Bytes elements_before(int layer, int index) const {
    Bytes elements = Bytes{layer} * 2 * gates() * hidden;
    for (int each = 0; each < (layer * ((2 * gates()) + 1)) + index; ++each) {
      const auto sizes = matrix(each / ((2 * gates()) + 1), each % ((2 * gates()) + 1));
      elements += Bytes{sizes[1]} * sizes[2];
    }
    return elements;
  }

  [[nodiscard]] Bytes weight_bytes() const {
    return elements_before(static_cast<int>(layers.count) * directions, 0) * element_size();
  }
};

/// Tensor descriptors are cuDNN's own.
void describe_tensor(void* descriptor, int dtype, const std::array<int, 3>& sizes) {
  static auto* const set = reinterpret_cast<int (*)(void*, int, int, const int*, const int*)>(
      dlsym(dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD), "cudnnSetTensorNdDescriptor"));
  set(descriptor, dtype, 3, sizes.data(), std::array{sizes[1] * sizes[2], sizes[2], 1}.data());
}

}  // namespace

extern "C" {

int cudnnCreateDropoutDescriptor(Dropout** dropout) { return *dropout = new Dropout, 0; }
int cudnnDestroyDropoutDescriptor(Dropout* dropout) { return delete dropout, 0; }
int cudnnDropoutGetStatesSize(void*, Bytes* bytes) { return *bytes = memcast::kCudnnDropoutState, 0; }
int cudnnSetDropoutDescriptor(Dropout* dropout, void*, float share) { return dropout->share = share, 0; }
int cudnnRestoreDropoutDescriptor(Dropout* dropout, void*, float share) { return dropout->share = share, 0; }

int cudnnCreateRNNDataDescriptor(Sequences** sequences) { return *sequences = new Sequences, 0; }
int cudnnDestroyRNNDataDescriptor(Sequences* sequences) { return delete sequences, 0; }
int cudnnSetRNNDataDescriptor(Sequences* sequences, int, int, int, int batch, int, const int* lengths) {
  return sequences->rows = std::accumulate(lengths, lengths + batch, Bytes{0}), 0;
}

int cudnnCreateRNNDescriptor(Stack** stack) { return *stack = new Stack, 0; }
int cudnnDestroyRNNDescriptor(Stack* stack) { return delete stack, 0; }
int cudnnSetRNNDescriptor_v8(Stack* stack, int, int cell, int, int is_bidirectional, int, int dtype, int, int,
                             int input, int hidden, int projection, int count, const Dropout* dropout) {
  *stack = {{static_cast<memcast::RecurrentCell>(cell), count},
            dtype,
            is_bidirectional + 1,
            input,
            hidden,
            projection > 0 ? projection : hidden,
            dropout != nullptr && dropout->share > 0};
  return 0;
}

int cudnnGetRNNWeightSpaceSize(void*, const Stack* stack, Bytes* bytes) { return *bytes = stack->weight_bytes(), 0; }

int cudnnGetRNNWeightParams(void*, const Stack* stack, int layer, Bytes, char* weights, int index, void* matrix,
                            char** matrix_address, void* bias, char** bias_address) {
  const Bytes bias_start = stack->elements_before(layer, (2 * stack->gates()) + 1) + (Bytes{index} * stack->hidden);
  if (matrix != nullptr) describe_tensor(matrix, stack->dtype, stack->matrix(layer, index));
  if (bias != nullptr) describe_tensor(bias, stack->dtype, {1, stack->hidden, 1});
  if (matrix_address != nullptr)
    *matrix_address = weights + (stack->elements_before(layer, index) * stack->element_size());
  if (bias_address != nullptr) *bias_address = weights + (bias_start * stack->element_size());
  return 0;
}

int cudnnGetRNNTempSpaceSizes(void*, const Stack* stack, int is_training, const Sequences* sequences, Bytes* workspace,
                              Bytes* reserve) {
  memcast::RecurrentLayers layers = stack->layers;
  layers.state_bytes = sequences->rows * stack->hidden * stack->directions * stack->element_size();
  if (workspace != nullptr) *workspace = layers.workspace(stack->weight_bytes());
  if (reserve != nullptr) *reserve = is_training != 0 ? layers.reserve(stack->has_dropout) : 0;
  return 0;
}

}  // extern "C"
}  // namespace null_gpu

SUCCEEDS(cudnnRNNForward)
SUCCEEDS(cudnnRNNBackwardData_v8)
SUCCEEDS(cudnnRNNBackwardWeights_v8)
