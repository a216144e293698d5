// The calls that are not stood in for. Only NVIDIA's libraries know what memory they take, and an answer of zero would
// give a plausible wrong figure.
#include <dlfcn.h>
#include <execinfo.h>

#include <array>
#include <cstdio>
#include <span>
#include <string_view>

#include "null_gpu/stub.h"

void null_gpu::lack(const char* call) {
  tell(null_gpu_taps.on_lack, call);
  std::fprintf(stderr, "null GPU: %s is not stood in for\n", call);
}

constexpr int kNotSupported = 801;
constexpr int kNotSupportedByCublas = 15;
constexpr int kNotSupportedByCudnn = 3000;
constexpr int kFailure = 1;

// Any other call reaches NVIDIA's own library, which then asks the driver for its functions. The outermost of that
// library's on the stack is the call.
extern "C" int null_gpu_unknown_call() {
  std::array<void*, 32> frames{};
  const char* call = "a call of the CUDA driver";
  for (void* frame : std::span(frames.data(), backtrace(frames.data(), frames.size()))) {
    Dl_info symbol{};
    if (dladdr(frame, &symbol) == 0 || symbol.dli_sname == nullptr) continue;
    if (std::string_view(symbol.dli_sname).starts_with("cu")) call = symbol.dli_sname;
  }
  null_gpu::lack(call);
  return kNotSupported;
}

extern "C" int cuGetProcAddress_v2() { return null_gpu_unknown_call(); }
extern "C" int cuGetExportTable() { return null_gpu_unknown_call(); }
extern "C" int cuDriverGetVersion() { return null_gpu_unknown_call(); }

LACKS(cudaMallocAsync, kNotSupported)
LACKS(cudaDeviceGetDefaultMemPool, kNotSupported)
LACKS(cudaStreamBeginCapture, kNotSupported)
LACKS(cudaIpcGetMemHandle, kNotSupported)
LACKS(cusolverDnCreate, kFailure)
LACKS(cusparseCreate, kFailure)
LACKS(curandCreateGenerator, kFailure)
LACKS(ncclGetUniqueId, kFailure)
LACKS(ncclCommInitAll, kFailure)
LACKS(cudnnCreateCTCLossDescriptor, kNotSupportedByCudnn)

// What follows a factorization depends on its values.
#define FACTORIZATIONS(T)                               \
  LACKS(cublas##T##gelsBatched, kNotSupportedByCublas)  \
  LACKS(cublas##T##geqrfBatched, kNotSupportedByCublas) \
  LACKS(cublas##T##getrfBatched, kNotSupportedByCublas) \
  LACKS(cublas##T##getrsBatched, kNotSupportedByCublas)
FACTORIZATIONS(S)
FACTORIZATIONS(D)
FACTORIZATIONS(C)
FACTORIZATIONS(Z)
