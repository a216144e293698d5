// The card's memory, pinned host memory, and the copies between them.
#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string_view>

#include "null_gpu/captures.h"
#include "null_gpu/host_pages.h"
#include "null_gpu/stub.h"

namespace null_gpu {
namespace {

constexpr std::size_t kPage = 2 * memcast::kMiB;
constexpr std::size_t kArena = std::size_t{1} << 46;

std::size_t bytes_in(const char* variable, std::size_t otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
}

/// Both variables may change while the job runs.
std::size_t taken_by_driver() {
  return bytes_in("NULL_GPU_CONTEXT_BYTES", 0) + (count_executable_graphs() * bytes_in("NULL_GPU_GRAPH_BYTES", 0));
}

struct Taken {
  std::size_t bytes = 0;
  bool is_foreign = false;
  int card = current_card();
};

struct Memory {
  std::mutex mutex;
  std::size_t size = kArena;
  char* base = nullptr;
  std::size_t top = 0;
  std::map<int, std::size_t> used;  ///< By card.
  std::map<int, std::size_t> foreign;
  std::size_t limit = bytes_in("NULL_GPU_LIMIT_BYTES", total_memory());
  bool is_limited_to_card = false;
  std::map<const void*, Taken> live;
  std::map<const void*, std::size_t> pinned;
  std::map<std::uint64_t, Taken> mapped;

  // Nothing reads these addresses. A machine may limit them all the same.
  Memory() {
    const auto reserve = [&] {
      return mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    };
    while ((base = static_cast<char*>(reserve())) == MAP_FAILED && size > kPage) size /= 2;
    top = size - (reinterpret_cast<std::uintptr_t>(base) % kPage);
  }
};

Memory& memory() {
  static auto* instance = new Memory;  // Outlives PyTorch's static destructors.
  return *instance;
}

bool on_device(const void* pointer) { return pointer >= memory().base && pointer < memory().base + memory().size; }

bool is_of_pytorch(const void* code) {
  Dl_info library{};
  return dladdr(code, &library) != 0 && std::string_view(library.dli_fname).find("libc10_cuda") != std::string::npos;
}

/// With the memory locked.
Taken taken_by(const void* caller, std::size_t bytes) {
  const Taken taken{bytes, !is_of_pytorch(caller)};
  const auto held = static_cast<std::int64_t>(memory().foreign[taken.card] += taken.is_foreign ? bytes : 0);
  null_gpu_taps.most_foreign_bytes = std::max(null_gpu_taps.most_foreign_bytes, held);
  return taken;
}

void give_back(const Taken& taken) {
  memory().used[taken.card] -= taken.bytes;
  memory().foreign[taken.card] -= taken.is_foreign ? taken.bytes : 0;
}

bool is_pinned(const void* pointer) {
  const std::scoped_lock lock(memory().mutex);
  const auto after = memory().pinned.upper_bound(pointer);
  if (after == memory().pinned.begin()) return false;
  return pointer < static_cast<const char*>(std::prev(after)->first) + std::prev(after)->second;
}

}  // namespace

// Addresses fall, as they mostly do under the Linux driver. The order matters: PyTorch breaks ties between free blocks
// of one size by address.
void* reserve_addresses(std::size_t bytes) {
  const std::size_t span = (bytes + kPage - 1) / kPage * kPage;
  std::unique_lock lock(memory().mutex);
  if (span <= memory().top) return memory().base + (memory().top -= span);
  lock.unlock();
  lack("cudaMalloc beyond this machine's address space");
  std::abort();
}

bool take_memory(std::size_t bytes) {
  const std::scoped_lock lock(memory().mutex);
  std::size_t& used = memory().used[current_card()];
  if (bytes > memory().limit - used) return false;
  if (memory().is_limited_to_card && used + bytes + taken_by_driver() > total_memory()) return false;
  used += bytes;
  return true;
}

extern "C" {

void null_gpu_limit_to_card() { memory().is_limited_to_card = true; }

int cudaMalloc(void** pointer, std::size_t bytes) {
  if (!take_memory(bytes)) return kOutOfMemory;
  *pointer = reserve_addresses(bytes);
  const std::scoped_lock lock(memory().mutex);
  memory().live[*pointer] = taken_by(__builtin_return_address(0), bytes);
  return 0;
}

int cudaFree(void* pointer) {
  const std::scoped_lock lock(memory().mutex);
  if (auto block = memory().live.extract(pointer)) give_back(block.mapped());
  return 0;
}

int cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const std::scoped_lock lock(memory().mutex);
  *total = total_memory();
  *free = *total - std::min(*total, memory().used[current_card()] + taken_by_driver());
  *free = std::max(*free, least_free_memory_for_search());
  return 0;
}

// Virtual memory, for expandable segments.
int cuMemAddressReserve(void** start, std::size_t bytes) { return *start = reserve_addresses(bytes), 0; }

int cuMemCreate(std::uint64_t* handle, std::size_t bytes) {
  if (!take_memory(bytes)) return kOutOfMemory;
  *handle = reinterpret_cast<std::uint64_t>(next_handle());
  const std::scoped_lock lock(memory().mutex);
  memory().mapped[*handle] = taken_by(__builtin_return_address(0), bytes);
  return 0;
}

int cuMemRelease(std::uint64_t handle) {
  const std::scoped_lock lock(memory().mutex);
  if (auto entry = memory().mapped.extract(handle)) give_back(entry.mapped());
  return 0;
}

// The driver pages it out when the card is full, so it takes none of the card for good. The host may touch it.
int cudaMallocManaged(void** pointer, std::size_t bytes) {
  *pointer = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return *pointer != MAP_FAILED ? tell(null_gpu_taps.on_managed_memory, static_cast<std::int64_t>(bytes))
                                : kOutOfMemory;
}

int cudaHostRegister(void* pointer, std::size_t bytes) {
  const std::scoped_lock lock(memory().mutex);
  memory().pinned[pointer] = bytes;
  return 0;
}

int cudaHostUnregister(void* pointer) {
  const std::scoped_lock lock(memory().mutex);
  memory().pinned.erase(pointer);
  return 0;
}

int cudaHostAlloc(void** pointer, std::size_t bytes) {
  *pointer = std::calloc(1, bytes);
  return *pointer != nullptr ? cudaHostRegister(*pointer, bytes) : kOutOfMemory;
}

int cudaFreeHost(void* pointer) {
  cudaHostUnregister(pointer);
  std::free(pointer);
  return 0;
}

// The card keeps nothing: copies to it are dropped, and copies from it give zeros.
int cudaMemcpy(void* to, const void* from, std::size_t bytes) {
  if (on_device(to)) return 0;
  if (!on_device(from)) return std::memmove(to, from, bytes), 0;
  blank(to, bytes);
  if (bytes <= sizeof(std::int64_t) && null_gpu_taps.count_read_back != nullptr) {
    const std::int64_t count = null_gpu_taps.count_read_back();
    std::memcpy(to, &count, bytes);
  }
  return 0;
}

int cudaMemcpyAsync(void* to, const void* from, std::size_t bytes) { return cudaMemcpy(to, from, bytes); }

int cudaPointerGetAttributes(void* attributes, const void* pointer) {
  enum Kind : std::uint8_t { kUnregistered, kHost, kDevice };
  const Kind of_host = is_pinned(pointer) ? kHost : kUnregistered;
  const std::array<int, 6> kind_device_and_pointers{on_device(pointer) ? kDevice : of_host, current_card()};
  std::memcpy(attributes, kind_device_and_pointers.data(), sizeof kind_device_and_pointers);
  return 0;
}

int cudaHostGetDevicePointer(void** on_card, void* on_host) { return *on_card = on_host, 0; }

int cudaGetSymbolAddress(void** pointer) { return *pointer = reserve_addresses(1), 0; }

}  // extern "C"
}  // namespace null_gpu
