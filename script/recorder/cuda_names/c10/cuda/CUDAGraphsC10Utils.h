// In place of PyTorch's header, which calls ever more of CUDA's graph interface. The allocator's header needs none of
// it.
#pragma once

#include <c10/cuda/CUDAStream.h>

namespace c10::cuda {

enum class CaptureStatus { None };
CaptureStatus currentStreamCaptureStatusMayInitCtx();

}  // namespace c10::cuda
