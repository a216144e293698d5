#pragma once

#include <vector>

#include "recording/recording.h"

namespace memcast {

/// When each storage is alive, in events of the trace and in turns. A turn of the job's loops starts at each outermost
/// call of a module with weights, and at each end of a step.
class Lives {
 public:
  explicit Lives(const Recording& run);

  [[nodiscard]] std::size_t start(std::size_t storage) const { return starts_[storage]; }

  /// Past the last event if it is never released.
  [[nodiscard]] std::size_t end(std::size_t storage) const { return ends_[storage]; }

  /// Loading is turn 0.
  [[nodiscard]] std::size_t turn_at(std::size_t event) const;
  [[nodiscard]] std::size_t first_turn(std::size_t storage) const { return turn_at(start(storage)); }
  [[nodiscard]] bool outlives_its_turn(std::size_t storage) const;

 private:
  std::size_t events_;
  std::vector<std::size_t> starts_;
  std::vector<std::size_t> ends_;
  std::vector<std::size_t> turns_;  ///< How many events precede each.
};

}  // namespace memcast
