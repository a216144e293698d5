#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "support/bytes.h"

namespace memcast {

/// What a job asks of the allocator, in order.
struct Trace {
  enum class Action : std::uint8_t {
    kAllocate,
    kRelease,
    kCudnnWorkspace,  ///< Not a request: cuDNN might take this much here, for one kernel.
    kEmptyCache,
    kEndHold,  ///< The storage's block can be used again.
  };

  struct Event {
    Action action = Action::kAllocate;
    Bytes bytes = 0;          ///< As requested, before any rounding.
    std::size_t storage = 0;  ///< Storages are numbered from 0, in the order of their allocation.
    int stream = 0;           ///< Each has its own pools.
    bool is_held = false;     ///< The released block waits for another stream, as after `record_stream`.

    [[nodiscard]] bool has_storage() const { return action == Action::kAllocate || action == Action::kRelease; }

    /// To the live bytes.
    [[nodiscard]] Bytes change() const {
      if (!has_storage()) return 0;
      return action == Action::kAllocate ? bytes : -bytes;
    }
  };

  std::vector<Event> events;
};

}  // namespace memcast
