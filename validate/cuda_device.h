// The real card, as the CUDA runtime and PyTorch's allocator report it.
#pragma once

#include <optional>

#include "report/profile/profile.h"

namespace memcast::cuda {

struct Counters {
  Bytes allocated = 0;
  Bytes active = 0;
  Bytes reserved = 0;

  void raise_to(const Counters& other);
};

struct Statistics {
  Counters now;
  Counters peak;  ///< Since the last reset.
  int retries = 0;
  int out_of_memory_events = 0;
};

/// Starts CUDA. Throws BadInput, saying whether the driver or the GPU is missing. The rest need this first.
void require_gpu();

Device describe_device();
Bytes total_bytes();

/// What is in use on the card outside PyTorch's allocator. The runtime cannot tell one process from another.
Bytes context_bytes();

void synchronize();
Statistics read_statistics();
void reset_peaks();

/// While one exists, the allocator has these settings in place of the environment's. Empty ones change nothing.
class AllocatorScope {
 public:
  /// Throws BadInput.
  explicit AllocatorScope(const std::string& settings);
  ~AllocatorScope();
  AllocatorScope(const AllocatorScope&) = delete;
  AllocatorScope& operator=(const AllocatorScope&) = delete;

 private:
  std::string before_;
};

/// Returns the cached segments to the driver, and lets the allocator take at most `usable`.
void prepare_allocator(Bytes usable);

/// The last request that the allocator could not meet. It has no place.
std::optional<OutOfMemory> last_refusal();

}  // namespace memcast::cuda
