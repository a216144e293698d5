// Hears where module calls and phases begin and end, and says when the script may be stopped there.
#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <dlfcn.h>

#include "recording/vocabulary.h"
#include "script/recorder/journal.h"
#include "script/recorder/operators.h"

namespace memcast {
namespace {

int open_calls = 0;
int open_backward_passes = 0;
bool has_stepped_in_backward = false;
bool has_stepped_last = false;

std::int64_t thread_number() { return static_cast<std::int64_t>(at::RecordFunction::currentThreadId()); }
std::int64_t next_node() { return static_cast<std::int64_t>(at::sequence_number::peek()); }

/// The synchronized monitor's wait. It changes no counter, and makes the times those of the card.
void wait_for_card() {
  static auto* const synchronize = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "cudaDeviceSynchronize"));
  if (journal().takes_times && synchronize != nullptr) synchronize();
}

void log_boundary(Entry entry, std::initializer_list<std::int64_t> numbers) {
  wait_for_card();
  locked([&](LogWriter& log) {
    journal().write_time();
    log.write(entry, numbers);
  });
}

StopReason reason_to_stop() {
  if (open_calls > 0 || open_backward_passes > 0) return StopReason::kNone;
  const std::scoped_lock lock(journal().mutex);
  if (journal().pace.has_run_all_steps()) return StopReason::kStepsAreRun;
  return journal().pace.has_repeated_enough() ? StopReason::kRepeats : StopReason::kNone;
}

void end_piece(Pace::Piece piece) {
  static auto shown = std::chrono::steady_clock::time_point();
  if (open_calls > 0 || open_backward_passes > 0) return;
  // Optimizers that step one after another make one step.
  if (std::exchange(has_stepped_last, piece == Pace::Piece::kStep) && has_stepped_last) return;
  locked([&](LogWriter& log) {
    journal().pace.end(piece);
    if (std::chrono::steady_clock::now() - shown < std::chrono::milliseconds(100)) return;
    shown = std::chrono::steady_clock::now();
    log.show_progress("step " + std::to_string(journal().pace.steps() + 1));
  });
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// These two do nothing if they give a reason to stop.
StopReason memcast_enter(std::int64_t module, bool is_training) {
  if (const StopReason stop = reason_to_stop(); stop != StopReason::kNone) return stop;
  ++open_calls;
  count_module_calls(1);
  log_boundary(Entry::kEnter,
               {module, c10::GradMode::is_enabled() ? 1 : 0, is_training ? 1 : 0, thread_number(), next_node()});
  return StopReason::kNone;
}

StopReason memcast_begin(Phase phase) {
  if (const StopReason stop = phase == Phase::kBackward ? reason_to_stop() : StopReason::kNone;
      stop != StopReason::kNone)
    return stop;
  open_backward_passes += phase == Phase::kBackward ? 1 : 0;
  log_boundary(Entry::kBegin, {static_cast<int>(phase)});
  return StopReason::kNone;
}

/// Whether that was an outermost call.
bool memcast_leave(std::int64_t module) {
  --open_calls;
  count_module_calls(-1);
  log_boundary(Entry::kLeave, {module, thread_number(), next_node()});
  end_piece(Pace::Piece::kCall);
  return open_calls == 0 && open_backward_passes == 0;
}

void memcast_end(Phase phase) {
  log_boundary(Entry::kEnd, {static_cast<int>(phase)});
  if (phase == Phase::kBackward && --open_backward_passes == 0) end_piece(Pace::Piece::kBackward);
  if (phase == Phase::kOptimizer) has_stepped_in_backward = true;
  if (open_backward_passes == 0 && std::exchange(has_stepped_in_backward, false)) end_piece(Pace::Piece::kStep);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace memcast
