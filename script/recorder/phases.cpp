#include "script/recorder/phases.h"

#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <c10/cuda/CUDAStream.h>
#include <dlfcn.h>

#include <algorithm>
#include <chrono>
#include <unordered_set>

#include "script/recorder/journal.h"
#include "script/recorder/private_pools.h"
#include "script/recorder/work.h"

namespace memcast {
namespace {

int open_calls = 0;
int open_backward_passes = 0;
int open_steps = 0;
bool has_stepped_in_backward = false;
bool has_stepped_last = false;
bool is_in_own_step = false;

/// Storages, since the last step. The journal's lock guards them.
struct Trained {
  std::unordered_set<std::int64_t> parameters;  ///< Those that have got a gradient.
  std::unordered_set<std::int64_t> gradients;
  std::unordered_set<std::int64_t> waiting;  ///< The parameters that no hand-written update has changed.
};

Trained& trained() {
  static auto* storages = new Trained;
  return *storages;
}

std::int64_t thread_number() { return static_cast<std::int64_t>(at::RecordFunction::currentThreadId()); }
std::int64_t next_node() { return static_cast<std::int64_t>(at::sequence_number::peek()); }

/// The synchronized monitor's wait. It changes no counter, and makes the times those of the card.
void wait_for_card() {
  static auto* const synchronize = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "cudaDeviceSynchronize"));
  if (!journal().takes_times || synchronize == nullptr) return;
  if (!is_being_captured(c10::cuda::getCurrentCUDAStream().stream())) synchronize();  // It would end a capture.
}

void log_boundary(Entry entry, std::initializer_list<std::int64_t> numbers) {
  wait_for_card();
  locked([&](LogWriter& log) {
    journal().write_time();
    log.write(entry, numbers);
  });
}

bool is_outermost() { return open_calls == 0 && open_backward_passes == 0; }

bool may_go_on() {
  const std::scoped_lock lock(journal().mutex);
  return !is_outermost() || !journal().pace.is_over();
}

void end_piece(Pace::Piece piece) {
  static auto shown = std::chrono::steady_clock::time_point();
  if (!is_outermost()) return;
  // Optimizers that step one after another make one step.
  if (std::exchange(has_stepped_last, piece == Pace::Piece::kStep) && has_stepped_last) return;
  if (piece == Pace::Piece::kBackward) count_backward_pass();
  if (piece == Pace::Piece::kStep) end_work_of_step();
  locked([&](LogWriter& log) {
    journal().pace.end(piece);
    if (piece == Pace::Piece::kStep) trained() = {};
    if (std::chrono::steady_clock::now() - shown < std::chrono::milliseconds(100)) return;
    shown = std::chrono::steady_clock::now();
    log.show_progress("step " + std::to_string(journal().pace.now().steps + 1));
  });
}

}  // namespace

bool enter_module(std::int64_t module, bool is_training) {
  end_own_step();
  if (!may_go_on()) return false;
  ++open_calls;
  log_boundary(Entry::kEnter,
               {module, c10::GradMode::is_enabled() ? 1 : 0, is_training ? 1 : 0, thread_number(), next_node()});
  return true;
}

bool begin_phase(Phase phase) {
  end_own_step();
  if (phase == Phase::kBackward && !may_go_on()) return false;
  open_backward_passes += phase == Phase::kBackward ? 1 : 0;
  open_steps += phase == Phase::kOptimizer ? 1 : 0;
  log_boundary(Entry::kBegin, {static_cast<int>(phase)});
  return true;
}

bool leave_module(std::int64_t module) {
  --open_calls;
  log_boundary(Entry::kLeave, {module, thread_number(), next_node()});
  end_piece(Pace::Piece::kCall);
  return is_outermost();
}

void end_phase(Phase phase) {
  log_boundary(Entry::kEnd, {static_cast<int>(phase)});
  if (phase == Phase::kBackward && --open_backward_passes == 0) end_piece(Pace::Piece::kBackward);
  if (phase == Phase::kOptimizer) std::tie(has_stepped_in_backward, open_steps) = std::pair(true, open_steps - 1);
  if (open_backward_passes == 0 && std::exchange(has_stepped_in_backward, false)) end_piece(Pace::Piece::kStep);
}

bool end_replay() {
  end_own_step();
  end_piece(Pace::Piece::kCall);
  return may_go_on();
}

void note_gradient(std::int64_t gradient, std::int64_t parameter) {
  trained().gradients.insert(gradient);
  trained().parameters.insert(parameter);
  trained().waiting.insert(parameter);
}

void note_operator_on(std::string_view name, std::span<const std::int64_t> storages) {
  constexpr auto kUpdates = std::to_array<std::string_view>({"add_", "sub_", "addcdiv_", "addcmul_", "lerp_"});
  if ((open_steps > 0 && !is_in_own_step) || !is_outermost()) return;
  const bool may_update = std::ranges::any_of(kUpdates, [&](std::string_view each) { return name.ends_with(each); });
  if (!may_update && !is_in_own_step) return;
  std::unique_lock lock(journal().mutex);
  auto& [parameters, gradients, waiting] = trained();
  const bool is_update = may_update && !storages.empty() && parameters.contains(storages.front());
  const auto is_trained = [&](std::int64_t each) { return parameters.contains(each) || gradients.contains(each); };
  const bool is_over = waiting.empty() && std::ranges::none_of(storages, is_trained);
  for (const std::int64_t storage : is_update ? storages : storages.first(0)) waiting.erase(storage);
  lock.unlock();
  if (is_over) end_own_step();
  if (!is_update || is_in_own_step) return;
  begin_phase(Phase::kOptimizer);
  is_in_own_step = true;
}

void end_own_step() {
  if (std::exchange(is_in_own_step, false)) end_phase(Phase::kOptimizer);
}

}  // namespace memcast
