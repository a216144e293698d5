#include "estimator/file/phantom/backward_thread.h"

#include <ATen/SequenceNumber.h>
#include <ATen/ThreadLocalState.h>

#include <future>

#include "ir/graph/quiet_scope.h"

namespace memcast {

// This thread may have run other jobs, so both count from where it is now.
BackwardThread::BackwardThread()
    : forward_{at::sequence_number::peek(), at::sequence_number::peek()}, backward_(forward_) {}

void BackwardThread::run(const std::function<void()>& backward) {
  const at::ThreadLocalState callers_state;
  std::async(std::launch::async, [&] {
    const at::ThreadLocalStateGuard state(callers_state);
    const QuietScope quiet;
    while (at::sequence_number::peek() < backward_.next) at::sequence_number::get_and_increment();
    backward();
    backward_.next = at::sequence_number::peek();
  }).get();
}

bool BackwardThread::end_step() {
  forward_.next = at::sequence_number::peek();
  const auto stays_behind = [](const Numbers& slow, const Numbers& fast) {
    return slow.next <= fast.first && slow.count() <= fast.count();
  };
  const bool keeps_order = backward_.count() == 0 || backward_.count() == forward_.count() ||
                           stays_behind(backward_, forward_) || stays_behind(forward_, backward_);
  forward_.first = forward_.next;
  backward_.first = backward_.next;
  return !keeps_order;
}

}  // namespace memcast
