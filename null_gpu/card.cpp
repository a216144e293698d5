// The chosen card's properties.
#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <optional>
#include <string>

#include "null_gpu/stub.h"

namespace null_gpu {
namespace {

using memcast::kLargestBlock;
using memcast::kLargestGrid;
using memcast::kRegisters;
using memcast::kThreadsPerBlock;
using memcast::kUsualSharedMemory;
using memcast::kWarp;

memcast::Bytes shared_memory_per_multiprocessor() {
  return card().shared_memory_per_block() + card().reserved_shared_memory();
}

/// Where cudaDeviceProp has the fields that moved in CUDA 13.
struct Layout {
  std::size_t size, multiprocessors, unified_addressing, l2_cache, threads_per_multiprocessor;
  std::size_t shared_memory_per_multiprocessor, registers_per_multiprocessor, shared_memory_opt_in, most_blocks;
};
constexpr Layout kCuda12{1032, 388, 604, 616, 624, 640, 648, 696, 712};
constexpr Layout kCuda13{1008, 384, 588, 596, 604, 624, 632, 672, 688};

/// Scripts look for `A100` or `RTX 4090` in it.
void write_name(char* buffer, int size) {
  std::string name = card().key;
  for (char& letter : name) letter = letter == '-' ? ' ' : static_cast<char>(std::toupper(letter));
  std::snprintf(buffer, size, "NVIDIA %s (null GPU)", name.c_str());
}

int describe_card(char* properties, const Layout& layout) {
  const auto put = [&](std::size_t offset, auto value) { std::memcpy(properties + offset, &value, sizeof value); };
  std::memset(properties, 0, layout.size);
  write_name(properties, 256);
  put(288, total_memory());
  put(296, std::size_t{kUsualSharedMemory});
  put(304, std::array{kRegisters, kWarp});
  put(320, kThreadsPerBlock);
  put(324, kLargestBlock);
  put(336, kLargestGrid);
  put(360, std::array{card().capability / 10, card().capability % 10});
  put(layout.multiprocessors, card().multiprocessors);
  put(layout.unified_addressing, 1);
  put(layout.l2_cache - sizeof(int), card().chip.bus_bits);
  put(layout.l2_cache, card().chip.l2_cache());
  put(layout.threads_per_multiprocessor, card().threads_per_multiprocessor());
  put(layout.shared_memory_per_multiprocessor, shared_memory_per_multiprocessor());
  put(layout.registers_per_multiprocessor, kRegisters);
  put(layout.shared_memory_opt_in, card().shared_memory_per_block());
  put(layout.most_blocks, card().blocks_per_multiprocessor());
  return 0;
}

/// By the numbers of cudaDeviceAttr, which the driver's share.
std::optional<memcast::Bytes> attribute_of_card(int attribute) {
  const auto figures = std::to_array<std::pair<int, memcast::Bytes>>({
      {1, kThreadsPerBlock},
      {2, kLargestBlock[0]},
      {3, kLargestBlock[1]},
      {4, kLargestBlock[2]},
      {5, kLargestGrid[0]},
      {6, kLargestGrid[1]},
      {7, kLargestGrid[2]},
      {8, kUsualSharedMemory},
      {9, 64 * memcast::kKiB},  // Constant memory.
      {10, kWarp},
      {11, INT_MAX},  // A copy's pitch.
      {12, kRegisters},
      {13, card().chip.clock_mhz * 1000},
      {14, 512},  // A texture's alignment.
      {16, card().multiprocessors},
      {36, card().chip.memory_clock_mhz * 1000},
      {37, card().chip.bus_bits},
      {38, card().chip.l2_cache()},
      {39, card().threads_per_multiprocessor()},
      {75, card().capability / 10},
      {76, card().capability % 10},
      {81, shared_memory_per_multiprocessor()},
      {82, kRegisters},
      {97, card().shared_memory_per_block()},
      {106, card().blocks_per_multiprocessor()},
      {111, card().reserved_shared_memory()},
      {120, card().capability >= 90 ? 1 : 0},  // It launches clusters.
  });
  // It has concurrent copies and kernels; mapped, unified, managed, registered and virtual memory; priorities of
  // streams; L1 caches; preemption; and cooperative launches.
  constexpr std::array kAbilities{15, 31, 40, 19, 41, 83, 89, 91, 99, 102, 78, 79, 80, 90, 95};
  // It is a plain card at PCI address zero, with no watchdog, special mode or MPS. It cannot reach the host's pageable
  // memory, and has no persisting cache, pools in the driver, handles to share, RDMA, fabric or multicast.
  constexpr std::array kZeros{18,  84,  85,  33,  34,  50,  17,  20,  32,  35,  133, 86, 88,
                              100, 101, 108, 109, 115, 119, 103, 125, 110, 116, 128, 132};
  const auto* found = std::ranges::find(figures, attribute, &std::pair<int, memcast::Bytes>::first);
  if (found != figures.end()) return found->second;
  if (std::ranges::count(kAbilities, attribute) > 0) return 1;
  return std::ranges::count(kZeros, attribute) > 0 ? std::optional(0) : std::nullopt;
}

/// The machine has as many as CUDA_VISIBLE_DEVICES names, or one.
int count_cards() {
  const char* given = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string_view visible = given != nullptr ? given : "0";
  if (visible.empty() || visible.starts_with('-')) return 0;
  return static_cast<int>(std::ranges::count(visible, ',')) + (visible.ends_with(',') ? 0 : 1);
}

thread_local int chosen_card = 0;
int cuda_version = 12090;  // It is told by which function the properties are asked for.

}  // namespace

const memcast::CardRow& card() {
  static const memcast::CardRow kChosen = [] {
    const char* key = std::getenv("NULL_GPU_CARD");
    if (char* figures = std::getenv("NULL_GPU_FIGURES")) {
      const auto next = [&] { return std::strtol(figures, &figures, 10); };
      const auto [capability, multiprocessors, total] = std::array{next(), next(), next()};
      return memcast::described_card(key != nullptr ? key : "card", static_cast<int>(capability),
                                     static_cast<int>(multiprocessors), total);
    }
    for (const memcast::CardRow& candidate : memcast::kCardTable) {
      if (candidate.key == std::string_view(key != nullptr ? key : "a100-80gb"))
        return memcast::described_card(candidate.key, candidate.capability, candidate.multiprocessors, candidate.total);
    }
    std::fputs("null GPU: NULL_GPU_CARD must be a card that `memcast gpus` lists\n", stderr);
    std::exit(2);
  }();
  return kChosen;
}

int current_card() { return chosen_card; }

std::size_t total_memory() {
  const char* mebibytes = std::getenv("NULL_GPU_MEMORY_MIB");
  return mebibytes != nullptr ? std::strtoull(mebibytes, nullptr, 10) * memcast::kMiB : card().total;
}

extern "C" {

int cudaGetDeviceProperties_v2(char* properties) { return describe_card(properties, kCuda12); }
int cudaGetDeviceProperties(char* properties) { return cuda_version = 13020, describe_card(properties, kCuda13); }
int cudaDriverGetVersion(int* version) { return *version = cuda_version, 0; }
int cudaRuntimeGetVersion(int* version) { return cudaDriverGetVersion(version); }
int cudaDeviceGetAttribute(int* value, int attribute) {
  constexpr int kInvalidValue = 1;
  if (const auto known = attribute_of_card(attribute)) return *value = static_cast<int>(*known), 0;
  lack(("the card's attribute " + std::to_string(attribute)).c_str());
  return kInvalidValue;
}

int cuDeviceGet(int* device, int number) { return *device = number, number < count_cards() ? 0 : 1; }
int cuDeviceGetCount(int* count) { return *count = count_cards(), 0; }
int cuDeviceGetName(char* name, int size) { return write_name(name, size), 0; }
int cuDeviceTotalMem_v2(std::size_t* bytes) { return *bytes = total_memory(), 0; }
int cuDeviceGetAttribute(int* value, int attribute) { return cudaDeviceGetAttribute(value, attribute); }

// CUB picks its tuning, and so its scratch size, from these versions. PyTorch ships no 8.9 kernels: those cards run the
// 8.6 ones.
int cudaFuncGetAttributes(char* attributes) {
  const int version = card().capability == 89 ? 86 : card().capability;
  const std::array threads_registers_and_versions{kThreadsPerBlock, 32, version, version};
  std::memset(attributes, 0, 144);
  std::memcpy(attributes + 24, threads_registers_and_versions.data(), sizeof threads_registers_and_versions);
  return 0;
}

int cudaGetDeviceCount(int* count) {
  constexpr int kNoDevice = 100;
  *count = count_cards();
  return *count > 0 ? 0 : kNoDevice;
}

int cudaSetDevice(int device) {
  constexpr int kInvalidDevice = 101;
  static const int kCount = count_cards();  // As CUDA does, it reads the variable once.
  if (device >= 0 && device < kCount) return chosen_card = device, 0;
  tell(null_gpu_taps.on_more_cards, device + 1);
  return kInvalidDevice;
}

int cudaGetDevice(int* device) { return *device = chosen_card, 0; }
int cudaDeviceCanAccessPeer(int* can) { return *can = 1, 0; }

}  // extern "C"
}  // namespace null_gpu
