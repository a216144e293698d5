// Tells a script's steps and phases from what it does.
//
// A backward pass, an optimizer's step and saving end where their calls do. What a script does between two such phases,
// as fetching a batch or clipping, belongs to the later one.
#pragma once

#include <deque>
#include <functional>
#include <set>

#include "estimator/command/log/log.h"
#include "recording/timeline.h"

namespace memcast {

/// Who made the autograd nodes from each number on, for each thread.
template <class Maker>
class NodeMakers {
 public:
  void add(std::int64_t thread, std::int64_t first_node, Maker maker) { makers_[{thread, first_node}] = maker; }

  [[nodiscard]] Maker of(std::int64_t thread, std::int64_t node) const {
    const auto after = makers_.upper_bound({thread, node});
    return after != makers_.begin() && std::prev(after)->first.first == thread ? std::prev(after)->second : Maker();
  }

 private:
  std::map<std::pair<std::int64_t, std::int64_t>, Maker> makers_;
};

class ScriptTimeline {
 public:
  /// `on_mark` hears of each mark.
  ScriptTimeline(const Log& log, Timeline& timeline, std::function<void()> on_mark);

  /// Any line of the log, in order.
  void follow(const Log::Line& line);

  /// `has_tail` says that memory was allocated since the last mark.
  void finish(bool has_tail);

  [[nodiscard]] int steps_run() const { return steps_run_; }

 private:
  using Call = std::optional<std::size_t>;

  void enter(const Log::Line& line);
  void leave(const Log::Line& line);
  void begin(Phase phase);
  void end(Phase phase);
  void end_step();
  void turn_to(Phase phase);
  void close_phase();
  void mark(Edge edge, Call call);
  void run_backward_of(Call call);
  void count_gradient(const Log::Line& line);
  void note_maker(std::int64_t thread, std::int64_t node);

  Timeline& timeline_;
  std::function<void()> on_mark_;
  std::deque<bool> are_evaluations_;  ///< Of the outermost calls to come.
  std::vector<std::size_t> open_calls_;
  std::map<std::size_t, int> calls_so_far_;           ///< By module, in this phase.
  std::map<std::size_t, std::size_t> forward_calls_;  ///< Each module's latest.
  NodeMakers<Call> makers_;
  std::set<std::tuple<std::int64_t, std::int64_t, std::int64_t>> counted_gradients_;
  Position interrupted_;  ///< Where backward goes on after a recomputation.
  int open_backward_passes_ = 0;
  int steps_run_ = 0;
  int training_passes_ = 0;
  int evaluation_passes_ = 0;
  bool is_phase_open_ = true;
  bool is_step_over_ = true;
  bool is_pass_over_ = false;
  bool has_stepped_in_backward_ = false;
};

}  // namespace memcast
