// Writes the calls and marks of a Timeline. The step drives it as a model runs, and a script's log afterwards.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <vector>

#include "recording/timeline.h"

namespace memcast {

/// Autograd numbers each thread's nodes as it makes them. This tells who made those from each number on.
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

class TimelineBuilder {
 public:
  using Call = std::optional<std::size_t>;

  /// What a node of the running call passes to a node outside it.
  struct Gradient {
    std::array<std::int64_t, 3> receiver{};  ///< Any numbers that tell that node's input from all others.
    bool is_for_parameter = false;
    Bytes bytes = 0;
  };

  /// `on_mark` hears of each mark, and may add the model's bytes to it.
  TimelineBuilder(Timeline& timeline, std::function<void(Mark&)> on_mark);

  void begin_phase(const Position& start);
  void end_phase() { mark(Edge::kEnd, std::nullopt); }

  /// During backward, that is a recomputation.
  void enter(std::size_t module);

  /// One of the open calls. It is the innermost, unless several threads call modules.
  void leave(std::size_t call);

  /// Backward has come to a node that this call made.
  void run_backward_of(Call call);

  /// Each is counted once, however many nodes add to it.
  void count(const Gradient& gradient);

  [[nodiscard]] const std::vector<std::size_t>& open_calls() const { return open_calls_; }
  [[nodiscard]] bool has_called_in_phase(std::size_t module) const { return calls_in_phase_.contains(module); }

 private:
  void mark(Edge edge, Call call);

  Timeline& timeline_;
  std::function<void(Mark&)> on_mark_;
  std::vector<std::size_t> open_calls_;
  std::map<std::size_t, int> calls_in_phase_;  ///< By module.
  std::set<std::array<std::int64_t, 3>> counted_gradients_;
  Position interrupted_;  ///< Where backward goes on after a recomputation.
};

}  // namespace memcast
