#include "validate/cuda_device.h"

#include <ATen/Context.h>
#include <c10/cuda/CUDAAllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <cuda_runtime_api.h>
#include <fmt/format.h>
#include <torch/version.h>

#include <algorithm>
#include <mutex>

#include "ir/graph/failure.h"
#include "support/errors.h"

namespace memcast::cuda {
namespace {

namespace allocator = c10::cuda::CUDACachingAllocator;

constexpr c10::DeviceIndex kCard = 0;  // CUDA_VISIBLE_DEVICES chooses which that is.

std::optional<OutOfMemory> refusal;

std::string cuda_version(int number) { return fmt::format("{}.{}", number / 1000, number % 1000 / 10); }

int driver_version() {
  int version = 0;
  return cudaDriverGetVersion(&version) == cudaSuccess ? version : 0;
}

cudaDeviceProp properties() {
  cudaDeviceProp card{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&card, kCard));
  return card;
}

void note_refusal(std::int64_t /*card*/, std::size_t segment, std::size_t limit, std::size_t free) {
  const Counters now = read_statistics().now;
  const Bytes room = std::min(static_cast<Bytes>(free), static_cast<Bytes>(limit) - now.reserved);
  refusal = {.requested = static_cast<Bytes>(segment),
             .allocated = now.allocated,
             .reserved = now.reserved,
             .short_by = std::max<Bytes>(static_cast<Bytes>(segment) - room, 0)};
}

void start_cuda() {
  constexpr const char* kInstead = "`memcast estimate` needs none.";
  int count = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorNoDevice || (status == cudaSuccess && count == 0)) {
    throw BadInput("there is no GPU: the NVIDIA driver shows none",
                   fmt::format("Check nvidia-smi and CUDA_VISIBLE_DEVICES. {}", kInstead));
  }
  if (status == cudaErrorStubLibrary || (status != cudaSuccess && driver_version() == 0)) {
    throw BadInput("there is no NVIDIA driver",
                   fmt::format("Measure on a machine with a GPU and its driver. {}", kInstead));
  }
  if (status != cudaSuccess) {
    throw BadInput(fmt::format("CUDA {} cannot start under a driver for CUDA {}: {}", cuda_version(CUDART_VERSION),
                               cuda_version(driver_version()), cudaGetErrorString(status)),
                   "Update the driver, or build against a LibTorch for the CUDA that it supports.");
  }
  at::globalContext().lazyInitDevice(c10::kCUDA);
  if (allocator::name() != "native") {
    throw BadInput(
        fmt::format("PyTorch is set to use the {} allocator, and memcast reads the native one", allocator::name()),
        "Take `backend` out of PYTORCH_CUDA_ALLOC_CONF.");
  }
  allocator::attachOutOfMemoryObserver(note_refusal);
}

}  // namespace

void Counters::raise_to(const Counters& other) {
  *this = {std::max(allocated, other.allocated), std::max(active, other.active), std::max(reserved, other.reserved)};
}

void require_gpu() {
  static std::once_flag started;
  std::call_once(started, start_cuda);
}

Device describe_device() {
  const cudaDeviceProp card = properties();
  const long cudnn = at::detail::getCUDAHooks().compiledWithCuDNN() ? at::detail::getCUDAHooks().versionCuDNN() : 0;
  const long per_major = cudnn < 10'000 ? 1'000 : 10'000;  // cuDNN 9 took a digit more.
  return {
      .name = card.name,
      .is_null_gpu = std::string_view(card.name).ends_with("(null GPU)"),
      .capability = (card.major * 10) + card.minor,
      .multiprocessors = card.multiProcessorCount,
      .threads_per_multiprocessor = card.maxThreadsPerMultiProcessor,
      .shared_memory_per_block = static_cast<Bytes>(card.sharedMemPerBlockOptin),
      .driver = cuda_version(driver_version()),
      .cuda = cuda_version(CUDART_VERSION),
      .cudnn = cudnn > 0 ? fmt::format("{}.{}.{}", cudnn / per_major, cudnn % per_major / 100, cudnn % 100) : "none",
      .torch = TORCH_VERSION};
}

Bytes total_bytes() { return static_cast<Bytes>(properties().totalGlobalMem); }

Bytes context_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
  return std::max<Bytes>(static_cast<Bytes>(total - free) - read_statistics().now.reserved, 0);
}

void synchronize() { c10::cuda::device_synchronize(); }

Statistics read_statistics() {
  const auto all = allocator::getDeviceStats(kCard);
  const auto& allocated = all.allocated_bytes.front();  // The first is the sum of both pools.
  const auto& active = all.active_bytes.front();
  const auto& reserved = all.reserved_bytes.front();
  return {.now = {allocated.current, active.current, reserved.current},
          .peak = {allocated.peak, active.peak, reserved.peak},
          .retries = static_cast<int>(all.num_alloc_retries),
          .out_of_memory_events = static_cast<int>(all.num_ooms)};
}

void reset_peaks() { allocator::resetPeakStats(kCard); }

AllocatorScope::AllocatorScope(const std::string& settings) {
  if (settings.empty()) return;
  // Setting them anew resets all but this one.
  const bool is_expandable = c10::cuda::CUDACachingAllocator::CUDAAllocatorConfig::expandable_segments();
  before_ = fmt::format("expandable_segments:{},{}", is_expandable ? "True" : "False",
                        c10::CachingAllocator::getAllocatorSettings());
  try {
    c10::CachingAllocator::setAllocatorSettings("expandable_segments:False," + settings);
  } catch (const std::exception& error) {
    c10::CachingAllocator::setAllocatorSettings(before_);
    throw BadInput(fmt::format("PyTorch refuses --allocator {}: {}", settings, read_failure(error).message),
                   "Write it as in PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True,max_split_size_mb:128");
  }
}

AllocatorScope::~AllocatorScope() {
  if (!before_.empty()) c10::CachingAllocator::setAllocatorSettings(before_);
}

void prepare_allocator(Bytes usable) {
  allocator::emptyCache();
  // The allocator multiplies the share by the total and rounds down. Half a byte keeps that from losing one.
  allocator::setMemoryFraction(std::min((static_cast<double>(usable) + 0.5) / static_cast<double>(total_bytes()), 1.0),
                               kCard);
  refusal.reset();
}

std::optional<OutOfMemory> last_refusal() { return refusal; }

}  // namespace memcast::cuda
