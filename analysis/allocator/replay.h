#pragma once

#include <cstddef>
#include <limits>
#include <optional>
#include <vector>

#include "analysis/allocator/caching_allocator.h"
#include "recording/trace.h"

namespace memcast {

/// What the allocator model made of a trace.
struct Replay {
  struct Counters {
    Bytes allocated = 0;
    Bytes reserved = 0;

    bool operator==(const Counters&) const = default;
  };

  /// The first request that could not be met.
  struct Failure {
    std::size_t event = 0;
    Bytes requested = 0;
    Counters counters;
    int retries = 0;
    Bytes short_by = 0;  ///< The further capacity with which this replay reached the end of the trace.
  };

  std::vector<Counters> after_event;
  std::vector<Bytes> block_sizes;  ///< By storage.
  std::size_t peak_event = 0;      ///< The first event after which `peak.allocated` is allocated.
  Counters peak;
  Bytes peak_active = 0;
  Bytes peak_in_search = 0;  ///< Allocated, with what cudnn.benchmark takes for a moment.
  int retries = 0;
  int fallbacks = 0;  ///< How many of cuDNN's plans gave way to an engine with a smaller workspace.
  std::optional<Failure> failure;

  // Only the model tells these. An empty workspace has no address, nor has a block of a private pool.
  std::vector<std::optional<CachingAllocator::Address>> addresses;          ///< By storage.
  std::vector<std::pair<std::size_t, CachingAllocator::Mapping>> mappings;  ///< Each with its event.
};

/// Always reaches the end: where memory runs out, the capacity grows by what is missing.
Replay replay(const Trace& trace, const AllocatorSettings& settings = {},
              Bytes capacity = std::numeric_limits<Bytes>::max());

/// With the smallest workspace that cuDNN has for each call, and no limit.
Replay replay_with_least_workspaces(const Trace& trace, const AllocatorSettings& settings);

/// The same figures from what PyTorch's own allocator did: each storage's block, and what was reserved after each
/// event.
Replay as_observed(const Trace& trace, const std::vector<Bytes>& block_sizes, const std::vector<Bytes>& reserved);

}  // namespace memcast
