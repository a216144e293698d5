// The chosen card's properties.
#include <algorithm>
#include <array>
#include <cctype>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>

#include "null_gpu/stub.h"

namespace null_gpu {
namespace {

constexpr int kSharedMemoryPerBlock = 48 << 10;
constexpr int kThreadsPerBlock = 1024;
constexpr int kRegisters = 65536;
constexpr int kWarp = 32;

/// CUDA keeps a kibibyte for itself.
memcast::Bytes shared_memory_per_multiprocessor() {
  return card().shared_memory_per_block() + (card().capability >= 80 ? 1024 : 0);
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
  put(296, std::size_t{kSharedMemoryPerBlock});
  put(304, std::array{kRegisters, kWarp});
  put(320, std::array{kThreadsPerBlock, 1024, 1024, 64, INT_MAX, 65535, 65535});  // Then a block's sizes, and a grid's.
  put(360, std::array{card().capability / 10, card().capability % 10});
  put(layout.multiprocessors, card().multiprocessors);
  put(layout.unified_addressing, 1);
  put(layout.l2_cache, 40 << 20);
  put(layout.threads_per_multiprocessor, card().threads_per_multiprocessor());
  put(layout.shared_memory_per_multiprocessor, shared_memory_per_multiprocessor());
  put(layout.registers_per_multiprocessor, kRegisters);
  put(layout.shared_memory_opt_in, card().shared_memory_per_block());
  put(layout.most_blocks, 32);
  return 0;
}

/// By the numbers of cudaDeviceAttr.
memcast::Bytes attribute_of_card(int attribute) {
  const auto known = std::to_array<std::pair<int, memcast::Bytes>>({
      {1, kThreadsPerBlock},
      {5, INT_MAX},  // A grid's first size,
      {6, 65535},    // and its second.
      {8, kSharedMemoryPerBlock},
      {10, kWarp},
      {16, card().multiprocessors},
      {39, card().threads_per_multiprocessor()},
      {75, card().capability / 10},
      {76, card().capability % 10},
      {81, shared_memory_per_multiprocessor()},
      {89, 1},  // Managed memory can be prefetched.
      {97, card().shared_memory_per_block()},
  });
  const auto* found = std::ranges::find(known, attribute, &std::pair<int, memcast::Bytes>::first);
  return found != known.end() ? found->second : 0;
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
      return memcast::CardRow{key != nullptr ? key : "card", static_cast<int>(next()), static_cast<int>(next()),
                              next()};
    }
    for (const memcast::CardRow& candidate : memcast::kCardTable) {
      if (candidate.key == std::string_view(key != nullptr ? key : "a100-80gb")) return candidate;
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
int cudaDeviceGetAttribute(int* value, int attribute) {
  return *value = static_cast<int>(attribute_of_card(attribute)), 0;
}

int cuDeviceGet(int* device, int number) { return *device = number, number < count_cards() ? 0 : 1; }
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
