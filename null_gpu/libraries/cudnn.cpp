// cuDNN with one engine that needs no workspace. Real workspaces are chosen inside cuDNN for the
// card at hand, so they are absent from every figure taken on the null GPU.
#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>

#include "null_gpu/stub.h"

MAKES_HANDLE(cudnnCreate)
SUCCEEDS(cudnnDestroy)
SUCCEEDS(cudnnSetStream)
extern "C" int cudnnGetStream(void*, void** stream) { return *stream = nullptr, 0; }

// PyTorch picks its attention kernel by this.
extern "C" std::size_t cudnnGetVersion() {
  if (const char* version = std::getenv("NULL_GPU_CUDNN")) return std::strtoul(version, nullptr, 10);
  void* library = dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD);
  return library != nullptr ? reinterpret_cast<std::size_t (*)()>(dlsym(library, "cudnnGetVersion"))() : 0;
}

// The graph API, which convolution and attention use.
extern "C" int cudnnBackendCreateDescriptor(int, void** descriptor) { return *descriptor = null_gpu::next_handle(), 0; }
SUCCEEDS(cudnnBackendDestroyDescriptor)
SUCCEEDS(cudnnBackendSetAttribute)
SUCCEEDS(cudnnBackendFinalize)
extern "C" int cudnnBackendExecute() { return null_gpu::tell(null_gpu_taps.on_cudnn_call, null_gpu::current_card()); }

extern "C" int cudnnBackendGetAttribute(void*, int attribute, int type, std::int64_t wanted, std::int64_t* count,
                                        void* values) {
  constexpr int kHeuristicResults = 202;
  constexpr int kEngineOfConfig = 300;
  constexpr int kTypeInt64 = 3;
  constexpr int kTypeInt32 = 23;
  std::size_t integer_bytes = type == kTypeInt32 ? 4 : 0;
  if (type == kTypeInt64) integer_bytes = 8;
  const bool has_one = attribute == kHeuristicResults || attribute == kEngineOfConfig || integer_bytes > 0;
  if (count != nullptr) *count = has_one ? 1 : 0;
  if (integer_bytes > 0 && wanted > 0) std::memset(values, 0, integer_bytes);
  return 0;
}

// Batch normalization.
SUCCEEDS(cudnnBatchNormalizationForwardInference)
SUCCEEDS(cudnnBatchNormalizationForwardTrainingEx)
SUCCEEDS(cudnnBatchNormalizationBackwardEx)
using P = const void*;
extern "C" int cudnnGetBatchNormalizationForwardTrainingExWorkspaceSize(P, int, int, P, P, P, P, P,
                                                                        std::size_t* bytes) {
  return *bytes = 0, 0;
}
extern "C" int cudnnGetBatchNormalizationBackwardExWorkspaceSize(P, int, int, P, P, P, P, P, P, P, std::size_t* bytes) {
  return *bytes = 0, 0;
}
extern "C" int cudnnGetBatchNormalizationTrainingExReserveSpaceSize(P, int, int, P, P, std::size_t* bytes) {
  return *bytes = 0, 0;
}

// Grid sampling.
SUCCEEDS(cudnnSpatialTfSamplerForward)
SUCCEEDS(cudnnSpatialTfSamplerBackward)
SUCCEEDS(cudnnSpatialTfGridGeneratorForward)
SUCCEEDS(cudnnSpatialTfGridGeneratorBackward)
