// No header of NVIDIA's is included anywhere. So the null GPU builds without them, and one build serves CUDA 12 and 13.
#pragma once

#include <array>
#include <cstddef>
#include <optional>

#include "hardware/card_table.h"
#include "null_gpu/taps.h"

// Defines a C entry point that ignores its arguments and reports success.
#define SUCCEEDS(name) \
  extern "C" int name() { return 0; }

// Defines one that hands out an opaque handle through its first argument.
#define MAKES_HANDLE(name)             \
  extern "C" int name(void** handle) { \
    *handle = null_gpu::next_handle(); \
    return 0;                          \
  }

// Defines one that starts a kernel.
#define LAUNCHES(name) \
  extern "C" int name() { return null_gpu::launch(); }

// Defines one that is not stood in for, and gives that error code.
#define LACKS(name, code) \
  extern "C" int name() { return null_gpu::lack(#name), code; }

extern "C" null_gpu::Taps null_gpu_taps;
extern "C" int cudaDriverGetVersion(int* version);

namespace null_gpu {

inline constexpr int kOutOfMemory = 2;

int tell(auto* tap, auto... arguments) {
  if (tap != nullptr) tap(arguments...);
  return 0;
}

int launch();
void lack(const char* call);
void* next_handle();

/// By the numbers of cudaDataType.
inline memcast::Bytes bytes_of_type(int type) {
  // Real: float, double, half, int8. Complex: the same. Then uint8, int32 and uint32, each real and complex, and
  // bfloat16.
  constexpr std::array kBytes{4, 8, 2, 1, 8, 16, 4, 2, 1, 2, 4, 8, 4, 8, 2, 4};
  return type >= 0 && type < std::ssize(kBytes) ? kBytes.at(type) : 8;
}

const memcast::CardRow& card();
int current_card();  ///< This thread's. All are of the same kind.
std::size_t total_memory();

/// Address space that costs no host memory.
void* reserve_addresses(std::size_t bytes);

/// Counts `bytes` against the current card's capacity; false when they do not fit.
bool take_memory(std::size_t bytes);

// These two are about a search by cudnn.benchmark on this thread.

/// An engine is the faster the more workspace it has, so that PyTorch itself picks the largest of those that it times.
std::optional<float> milliseconds_of_trial();

/// PyTorch tries only the engines that fit into the free memory. A job that is too large for the card must go on all
/// the same, so that it can be told by how much.
std::size_t least_free_memory_for_search();

}  // namespace null_gpu
