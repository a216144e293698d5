// Runtime, driver and cuBLAS calls that compute on a real card and do nothing here.
#include <dlfcn.h>

#include <atomic>
#include <cstdint>
#include <cstdio>

#include "null_gpu/stub.h"

null_gpu::Taps null_gpu_taps;

void* null_gpu::next_handle() {
  static std::atomic<std::uintptr_t> next{0x10000};
  return reinterpret_cast<void*>(next += 0x100);
}

// Runtime.
extern "C" void** __cudaRegisterFatBinary() { return static_cast<void**>(null_gpu::next_handle()); }
SUCCEEDS(__cudaRegisterFatBinaryEnd)
SUCCEEDS(__cudaRegisterFunction)
SUCCEEDS(__cudaRegisterVar)
SUCCEEDS(__cudaUnregisterFatBinary)
SUCCEEDS(__cudaPushCallConfiguration)
SUCCEEDS(__cudaPopCallConfiguration)
LAUNCHES(cudaLaunchKernel)
LAUNCHES(cudaLaunchKernelExC)
LAUNCHES(__cudaLaunchKernel)
MAKES_HANDLE(__cudaGetKernel)
LAUNCHES(cudaLaunchCooperativeKernel)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaPeekAtLastError)
SUCCEEDS(cudaDeviceEnablePeerAccess)
SUCCEEDS(cudaMemcpyPeerAsync)
SUCCEEDS(cudaMemPrefetchAsync)
SUCCEEDS(cudaMemPrefetchAsync_v2)
SUCCEEDS(cudaProfilerStart)
SUCCEEDS(cudaProfilerStop)
SUCCEEDS(cudaMemset)
SUCCEEDS(cudaMemsetAsync)
SUCCEEDS(cudaMemcpyToSymbol)
SUCCEEDS(cudaMemcpy2DAsync)
MAKES_HANDLE(cudaStreamCreate)
MAKES_HANDLE(cudaStreamCreateWithFlags)
MAKES_HANDLE(cudaStreamCreateWithPriority)
SUCCEEDS(cudaStreamDestroy)
SUCCEEDS(cudaStreamQuery)
SUCCEEDS(cudaThreadExchangeStreamCaptureMode)
MAKES_HANDLE(cudaEventCreate)
MAKES_HANDLE(cudaEventCreateWithFlags)

extern "C" int cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks) { return *blocks = 2, 0; }
extern "C" int cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) { return *blocks = 2, 0; }
extern "C" int cudaOccupancyMaxActiveClusters(int* clusters) { return *clusters = 2, 0; }
extern "C" int cudaDeviceGetStreamPriorityRange(int* least, int* greatest) { return *least = 0, *greatest = -5, 0; }
extern "C" int cudaStreamGetPriority(void*, int* priority) { return *priority = 0; }
extern "C" int cudaEventElapsedTime(float* milliseconds) {
  return *milliseconds = null_gpu::milliseconds_of_trial().value_or(1), 0;  // Scripts divide by it.
}
extern "C" int cudaDeviceGetPCIBusId(char* id, int size) { return std::snprintf(id, size, "0000:00:00.0") < 0 ? 1 : 0; }

extern "C" int cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, std::uint64_t,
                                                int* result) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (*function == nullptr) *function = dlsym(RTLD_DEFAULT, "null_gpu_unknown_call");
  if (result != nullptr) *result = 0;
  return 0;
}

extern "C" int cudaGetDriverEntryPoint(const char* name, void** function, std::uint64_t flags, int* result) {
  return cudaGetDriverEntryPointByVersion(name, function, 0, flags, result);
}

// Driver.
SUCCEEDS(cuInit)
SUCCEEDS(cuCtxSetCurrent)
MAKES_HANDLE(cuCtxGetCurrent)
MAKES_HANDLE(cuDevicePrimaryCtxRetain)
MAKES_HANDLE(cuModuleLoadData)
MAKES_HANDLE(cuModuleLoadDataEx)
MAKES_HANDLE(cuModuleGetFunction)
SUCCEEDS(cuModuleUnload)
LAUNCHES(cuLaunchKernel)
LAUNCHES(cuLaunchKernelEx)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cuLogsRegisterCallback)
SUCCEEDS(cuLogsUnregisterCallback)

extern "C" int cuDevicePrimaryCtxGetState(int, unsigned* flags, int* active) { return *flags = 0, *active = 1, 0; }
extern "C" int cuGetErrorString(int, const char** text) { return *text = "null GPU: driver error", 0; }
extern "C" int cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks) { return *blocks = 2, 0; }

extern "C" int cuCtxGetDevice(int* device) { return *device = null_gpu::current_card(), 0; }
extern "C" int cuMemGetAllocationGranularity(std::size_t* bytes) { return *bytes = 2 * memcast::kMiB, 0; }
SUCCEEDS(cuMemMap)
SUCCEEDS(cuMemUnmap)
SUCCEEDS(cuMemSetAccess)
SUCCEEDS(cuMemAddressFree)

// cuBLAS. PyTorch allocates the workspaces itself, so they are still counted.
MAKES_HANDLE(cublasCreate_v2)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSetPointerMode_v2)
SUCCEEDS(cublasGemmEx)
SUCCEEDS(cublasHgemm)
SUCCEEDS(cublasGemmStridedBatchedEx)
SUCCEEDS(cublasSgemmEx)
SUCCEEDS(cublasDotEx)
#define BLAS_FAMILY(T)                    \
  SUCCEEDS(cublas##T##gemm_v2)            \
  SUCCEEDS(cublas##T##gemmStridedBatched) \
  SUCCEEDS(cublas##T##gemv_v2)            \
  SUCCEEDS(cublas##T##trsm_v2)            \
  SUCCEEDS(cublas##T##trsmBatched)
BLAS_FAMILY(S)
BLAS_FAMILY(D)
BLAS_FAMILY(C)
BLAS_FAMILY(Z)
SUCCEEDS(cublasSdot_v2)
SUCCEEDS(cublasDdot_v2)
SUCCEEDS(cublasCdotu_v2)
SUCCEEDS(cublasCdotc_v2)
SUCCEEDS(cublasZdotu_v2)
SUCCEEDS(cublasZdotc_v2)

// PyTorch gives some batches to MAGMA. Its own code runs, and calls these.
#define FOR_MAGMA(T)               \
  SUCCEEDS(cublas##T##gemmBatched) \
  SUCCEEDS(cublas##T##axpy_v2)     \
  SUCCEEDS(cublas##T##copy_v2)     \
  SUCCEEDS(cublas##T##scal_v2)     \
  SUCCEEDS(cublas##T##swap_v2)     \
  SUCCEEDS(cublas##T##symm_v2)     \
  SUCCEEDS(cublas##T##symv_v2)     \
  SUCCEEDS(cublas##T##syrk_v2)     \
  SUCCEEDS(cublas##T##syr2k_v2)    \
  SUCCEEDS(cublas##T##trmm_v2)     \
  SUCCEEDS(cublas##T##trmv_v2)     \
  SUCCEEDS(cublas##T##trsv_v2)
FOR_MAGMA(S)
FOR_MAGMA(D)
FOR_MAGMA(C)
FOR_MAGMA(Z)
SUCCEEDS(cublasCherk_v2)
SUCCEEDS(cublasZherk_v2)
SUCCEEDS(cublasCher2k_v2)
SUCCEEDS(cublasZher2k_v2)
SUCCEEDS(cublasChemv_v2)
SUCCEEDS(cublasZhemv_v2)
SUCCEEDS(cublasSetAtomicsMode)
SUCCEEDS(cublasGetMatrix)
SUCCEEDS(cublasGetMatrixAsync)
SUCCEEDS(cublasGetVectorAsync)
SUCCEEDS(cublasSetMatrix)
SUCCEEDS(cublasSetMatrixAsync)
SUCCEEDS(cublasSetVectorAsync)
SUCCEEDS(cudaDeviceSetCacheConfig)
SUCCEEDS(cudaMemcpy2D)

// cuBLASLt.
MAKES_HANDLE(cublasLtCreate)
SUCCEEDS(cublasLtDestroy)

using P = const void*;
extern "C" int cublasSetWorkspace_v2(P, P workspace) {
  return null_gpu::tell(null_gpu_taps.on_blas_workspace, workspace);
}
extern "C" int cublasLtMatmul(P, P, P, P, P, P, P, P, P, P, P, P, P, P workspace) {
  return null_gpu::tell(null_gpu_taps.on_blas_workspace, workspace);
}
extern "C" int cublasGetMathMode(void*, int* mode) { return *mode = 0; }
extern "C" int cublasGetPointerMode_v2(void*, int* mode) { return *mode = 0; }
extern "C" int cublasLtMatmulAlgoGetHeuristic(void*, void*, void*, void*, void*, void*, void*, int, void*, int* found) {
  return *found = 1, 0;
}
