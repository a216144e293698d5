#pragma once

#include <cstdint>
#include <functional>

namespace memcast {

/// Stands for autograd's thread for the GPU, where a backward pass makes nodes of its own, as for a gradient penalty.
///
/// Each thread numbers the nodes that it makes from zero, and a later backward runs the ready node with the highest
/// number first. So which thread made a node decides the order, and with it the peak.
class BackwardThread {
 public:
  BackwardThread();

  /// The caller waits, so the phantom device is still used by one thread at a time.
  void run(const std::function<void()>& backward);

  /// Call it after each step. Returns whether the next would take the two threads' nodes in another order.
  bool end_step();

 private:
  struct Numbers {
    std::uint64_t first = 0;  ///< In this step.
    std::uint64_t next = 0;

    [[nodiscard]] std::uint64_t count() const { return next - first; }
  };

  Numbers forward_;
  Numbers backward_;
};

}  // namespace memcast
