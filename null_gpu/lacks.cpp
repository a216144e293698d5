// The calls that are not stood in for. Only NVIDIA's libraries know what memory they take, and an answer of zero would
// give a plausible wrong figure.
#include <dlfcn.h>
#include <execinfo.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <span>
#include <string>
#include <string_view>

#include "null_gpu/stub.h"

void null_gpu::lack(const char* call) {
  tell(null_gpu_taps.on_lack, call);
  std::fprintf(stderr, "null GPU: %s is not stood in for\n", call);
}

constexpr int kNotSupported = 801;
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

namespace {

/// Through ctypes or NVIDIA's bindings. These ask for every function at once, and call few.
bool is_of_python(const void* code) {
  Dl_info library{};
  if (dladdr(code, &library) == 0) return false;
  const std::string_view file = library.dli_fname;
  return file.find("libffi") != std::string_view::npos || file.find("/cuda/bindings/") != std::string_view::npos;
}

}  // namespace

extern "C" int cuGetProcAddress_v2(const char* name, void** function) {
  if (!is_of_python(__builtin_return_address(0))) return null_gpu_unknown_call();
  *function = dlsym(RTLD_DEFAULT, (std::string(name) + "_v2").c_str());
  if (*function == nullptr) *function = dlsym(RTLD_DEFAULT, name);
  if (*function == nullptr) *function = reinterpret_cast<void*>(null_gpu_unknown_call);
  return 0;
}

extern "C" int cuDriverGetVersion(int* version) {
  return is_of_python(__builtin_return_address(0)) ? cudaDriverGetVersion(version) : null_gpu_unknown_call();
}

extern "C" int cuGetExportTable() { return null_gpu_unknown_call(); }

// NVIDIA's runtime would ask the driver for these.
extern "C" const char* cudaGetErrorString(int error) {
  constexpr auto kTexts = std::to_array<std::pair<int, const char*>>({
      {0, "no error"},
      {null_gpu::kOutOfMemory, "out of memory"},
      {100, "no CUDA-capable device is detected"},
      {101, "invalid device ordinal"},
      {kNotSupported, "operation not supported"},
      {900, "operation not permitted when stream is capturing"},
      {901, "operation failed due to a previous error during capture"},
  });
  const auto* known = std::ranges::find(kTexts, error, &std::pair<int, const char*>::first);
  return known != kTexts.end() ? known->second : "null GPU: runtime error";
}
extern "C" const char* cudaGetErrorName(int error) { return cudaGetErrorString(error); }

LACKS(cudaMallocAsync, kNotSupported)
LACKS(cudaDeviceGetDefaultMemPool, kNotSupported)
LACKS(cudaIpcGetMemHandle, kNotSupported)
LACKS(cuPointerGetAttribute, kNotSupported)
LACKS(cuMemExportToShareableHandle, kNotSupported)
LACKS(cuMemImportFromShareableHandle, kNotSupported)
LACKS(curandCreateGenerator, kFailure)
LACKS(ncclGetUniqueId, kFailure)
LACKS(cudaGraphConditionalHandleCreate, kNotSupported)
LACKS(cudssCreate, kFailure)
LACKS(cusparseLtInit, kFailure)
