// The CUDA runtime calls whose answers matter: the card's properties, its memory and copies.
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>

#include "estimator/hardware/card_table.h"
#include "stub.h"

namespace null_gpu {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr std::size_t kPage = 2 * kMiB;
constexpr std::size_t kArena = std::size_t{1} << 44;

using Card = memcast::CardRow;

const Card& card() {
  static const Card& chosen = []() -> const Card& {
    const char* key = std::getenv("NULL_GPU_CARD");
    for (const Card& candidate : memcast::kCardTable) {
      if (candidate.key == std::string_view(key != nullptr ? key : "a100-80gb")) return candidate;
    }
    std::fprintf(stderr, "null-gpu: NULL_GPU_CARD must be a card that `memcast gpus` lists\n");
    std::exit(2);
  }();
  return chosen;
}

std::size_t capacity() {
  const char* mib = std::getenv("NULL_GPU_MEMORY_MIB");
  return mib != nullptr ? std::strtoull(mib, nullptr, 10) * kMiB : card().total;
}

struct Memory {
  std::mutex mutex;
  char* base = static_cast<char*>(
      mmap(nullptr, kArena, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
  std::size_t top = kArena - (reinterpret_cast<std::uintptr_t>(base) % kPage);
  std::size_t used = 0;
  std::map<void*, std::size_t> live;
};

Memory& memory() {
  static auto* instance = new Memory;  // Outlives PyTorch's static destructors.
  return *instance;
}

bool on_device(const void* pointer) {
  const auto* byte = static_cast<const char*>(pointer);
  return byte >= memory().base && byte < memory().base + kArena;
}

// Copies to the device are dropped. No kernel would overwrite them, so they would be read back later
// from reused blocks as if they were results.
cudaError_t copy(void* to, const void* from, std::size_t bytes) {
  if (!on_device(to)) std::memmove(to, from, bytes);
  return cudaSuccess;
}

}  // namespace

void* next_handle() {
  static std::atomic<std::uintptr_t> next{0x10000};
  return reinterpret_cast<void*>(next += 0x100);
}

// Addresses fall, as they mostly do under the Linux driver. The order matters: PyTorch breaks ties
// between free blocks of one size by address.
void* reserve_addresses(std::size_t bytes) {
  const std::scoped_lock lock(memory().mutex);
  const std::size_t span = (bytes + kPage - 1) / kPage * kPage;
  if (memory().base == MAP_FAILED || span > memory().top) {
    std::fprintf(stderr, "null-gpu: out of address space\n");
    std::abort();
  }
  memory().top -= span;
  return memory().base + memory().top;
}

bool take_memory(std::size_t bytes) {
  const std::scoped_lock lock(memory().mutex);
  if (memory().used + bytes > capacity()) return false;
  memory().used += bytes;
  return true;
}

void return_memory(std::size_t bytes) {
  const std::scoped_lock lock(memory().mutex);
  memory().used -= bytes;
}

}  // namespace null_gpu

using namespace null_gpu;  // NOLINT(google-build-using-namespace): CUDA's functions cannot be inside it.

extern "C" {

cudaError_t cudaMalloc(void** pointer, size_t bytes) {
  if (!take_memory(bytes)) return cudaErrorMemoryAllocation;
  *pointer = reserve_addresses(bytes);
  const std::scoped_lock lock(memory().mutex);
  memory().live[*pointer] = bytes;
  return cudaSuccess;
}

cudaError_t cudaFree(void* pointer) {
  const std::scoped_lock lock(memory().mutex);
  if (auto block = memory().live.extract(pointer)) memory().used -= block.mapped();
  return cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  const std::scoped_lock lock(memory().mutex);
  *total = capacity();
  *free = *total - memory().used;
  return cudaSuccess;
}

cudaError_t cudaHostAlloc(void** pointer, size_t bytes, unsigned) {
  *pointer = std::calloc(1, bytes);
  return cudaSuccess;
}

cudaError_t cudaFreeHost(void* pointer) {
  std::free(pointer);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) { return copy(to, from, bytes); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind, cudaStream_t) {
  return copy(to, from, bytes);
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  *attributes = {};
  attributes->type = on_device(pointer) ? cudaMemoryTypeDevice : cudaMemoryTypeUnregistered;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  cudaDeviceProp& p = *properties = {};
  std::snprintf(p.name, sizeof p.name, "null GPU (%s)", card().key);
  p.major = card().capability / 10;
  p.minor = card().capability % 10;
  p.totalGlobalMem = capacity();
  p.multiProcessorCount = card().multiprocessors;
  p.maxThreadsPerMultiProcessor = card().threads_per_multiprocessor;
  p.maxBlocksPerMultiProcessor = 32;
  p.sharedMemPerBlock = 48 << 10;
  p.sharedMemPerBlockOptin = card().shared_memory_per_block;
  p.sharedMemPerMultiprocessor = p.sharedMemPerBlockOptin + (p.major >= 8 ? 1024 : 0);  // CUDA keeps that for itself.
  p.regsPerBlock = p.regsPerMultiprocessor = 65536;
  p.warpSize = 32;
  p.maxThreadsPerBlock = p.maxThreadsDim[0] = p.maxThreadsDim[1] = 1024;
  p.maxThreadsDim[2] = 64;
  p.maxGridSize[0] = INT32_MAX;
  p.maxGridSize[1] = p.maxGridSize[2] = 65535;
  p.l2CacheSize = 40 << 20;
  p.unifiedAddressing = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int device) {
  cudaDeviceProp p;
  cudaGetDeviceProperties(&p, device);
  switch (attribute) {
    case cudaDevAttrComputeCapabilityMajor:
      *value = p.major;
      break;
    case cudaDevAttrComputeCapabilityMinor:
      *value = p.minor;
      break;
    case cudaDevAttrMultiProcessorCount:
      *value = p.multiProcessorCount;
      break;
    case cudaDevAttrMaxThreadsPerMultiProcessor:
      *value = p.maxThreadsPerMultiProcessor;
      break;
    case cudaDevAttrMaxThreadsPerBlock:
      *value = p.maxThreadsPerBlock;
      break;
    case cudaDevAttrMaxGridDimX:
      *value = p.maxGridSize[0];
      break;
    case cudaDevAttrMaxGridDimY:
      *value = p.maxGridSize[1];
      break;
    case cudaDevAttrWarpSize:
      *value = p.warpSize;
      break;
    case cudaDevAttrMaxSharedMemoryPerBlock:
      *value = static_cast<int>(p.sharedMemPerBlock);
      break;
    case cudaDevAttrMaxSharedMemoryPerBlockOptin:
      *value = static_cast<int>(p.sharedMemPerBlockOptin);
      break;
    case cudaDevAttrMaxSharedMemoryPerMultiprocessor:
      *value = static_cast<int>(p.sharedMemPerMultiprocessor);
      break;
    default:
      *value = 0;
  }
  return cudaSuccess;
}

// CUB picks its tuning, and so its scratch size, from these versions. PyTorch ships no 8.9 kernels:
// those cards run the 8.6 ones.
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*) {
  *attributes = {};
  const int capability = card().capability;
  attributes->ptxVersion = attributes->binaryVersion = capability == 89 ? 86 : capability;
  attributes->maxThreadsPerBlock = 1024;
  attributes->numRegs = 32;
  return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void*, int, size_t, unsigned) {
  *blocks = 2;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  *count = visible != nullptr && *visible == '\0' ? 0 : 1;
  return *count > 0 ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaDriverGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t, cudaEvent_t) { return *ms = 0, cudaSuccess; }

cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  *least = 0;
  *greatest = -5;
  return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void*) {
  *pointer = reserve_addresses(1);
  return cudaSuccess;
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** function, unsigned, unsigned long long,
                                             cudaDriverEntryPointQueryResult* result) {
  *function = dlsym(RTLD_DEFAULT, name);
  if (*function == nullptr) *function = dlsym(RTLD_DEFAULT, "null_gpu_not_emulated");
  if (result != nullptr) *result = cudaDriverEntryPointSuccess;
  return cudaSuccess;
}

}  // extern "C"
