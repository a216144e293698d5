// Tells when a job has begun to repeat itself, so that batches can be skipped or the job stopped.
//
// A job is cut into pieces: each outermost module call, backward pass and optimizer step. A piece is news if none
// before it ran the same kinds of operator, and about as many. So is one that makes the allocator reserve more.
#pragma once

#include <chrono>
#include <cstdint>
#include <set>
#include <unordered_set>

#include "support/bytes.h"

namespace memcast {

enum class StopReason : std::uint8_t { kNone, kStepsAreRun, kRepeats };

class Pace {
 public:
  enum class Piece : std::uint8_t { kCall, kBackward, kStep };

  /// `most_steps` is what the user gave: zero for nothing, and below zero for all.
  explicit Pace(std::int64_t most_steps) : most_steps_(most_steps) {}

  void on_operator(std::int64_t name);
  void on_allocation(Bytes bytes, Bytes live);
  void on_reserved(Bytes reserved);
  void on_optimizer() { has_optimizer_ = true; }
  void on_skip() { has_skipped_ = true; }
  void end(Piece piece);

  /// A patient caller has a reason to think that a later batch may take more.
  [[nodiscard]] bool may_skip(bool trains, bool is_patient) const;
  [[nodiscard]] bool has_run_all_steps() const { return most_steps_ > 0 && now_.steps >= most_steps_; }
  [[nodiscard]] bool has_repeated_enough() const;

  [[nodiscard]] std::int64_t steps() const { return now_.steps; }
  [[nodiscard]] std::int64_t backward_passes() const { return now_.backward_passes; }
  [[nodiscard]] Bytes allocated_in_all() const { return allocated_; }

 private:
  using Clock = std::chrono::steady_clock;

  struct Moment {
    std::int64_t operators = 0;
    std::int64_t pieces = 0;
    std::int64_t backward_passes = 0;
    std::int64_t steps = 0;
    Clock::time_point time = Clock::now();
  };

  [[nodiscard]] bool repeats_since(const Moment& moment, bool trains, std::int64_t operators) const;

  std::int64_t most_steps_;
  bool has_optimizer_ = false;
  bool has_skipped_ = false;
  Moment now_;
  Moment piece_start_;
  Moment news_;
  Moment growth_;  ///< The same, or a later piece of that step which raised the peak with new sizes, as a longer text
                   ///< does.
  std::set<std::int64_t> names_;
  std::uint64_t sizes_ = 0;
  std::unordered_set<std::uint64_t> seen_kinds_;
  std::unordered_set<std::uint64_t> seen_sizes_;
  Bytes allocated_ = 0;
  Bytes most_live_ = 0;
  Bytes most_reserved_ = 0;
  bool has_raised_peak_ = false;
  bool has_reserved_more_ = false;
  int rises_left_ = 0;
};

}  // namespace memcast
