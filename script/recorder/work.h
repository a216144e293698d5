// Counts each step's arithmetic, and the bytes that it sends to other cards.
#pragma once

#include <ATen/core/function_schema.h>

#include <span>

namespace memcast {

/// Of a CUDA kernel that has run. It is counted there, since autocast and checkpoints repeat or skip operators.
void count_arithmetic(const c10::FunctionSchema& schema, std::span<const c10::IValue> arguments);

/// Bytes on their way.
class Transfer {
 public:
  Transfer() = default;
  Transfer(double within_machine, double between_machines);

  /// They cannot hide behind arithmetic if its stream waits for them before it has been given any more.
  void await();

 private:
  double within_ = 0;
  double between_ = 0;
  std::int64_t products_before_ = 0;
};

void note_neighbour(int rank);
void count_backward_pass();
void end_work_of_step();

/// What has been counted since the last call counts so many more times.
void repeat_work(std::int64_t times);

/// Logs a usual step, or all that was counted if there is no step.
void state_work();

}  // namespace memcast
