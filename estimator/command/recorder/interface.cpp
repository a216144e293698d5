// The functions that memcast's Python hooks call, through ctypes. They keep Python's lock meanwhile.
#include <ATen/Context.h>
#include <ATen/SequenceNumber.h>
#include <ATen/record_function.h>
#include <c10/core/GradMode.h>
#include <dlfcn.h>
#include <pthread.h>

#include <unordered_set>

#include "estimator/command/recorder/allocations.h"
#include "estimator/command/recorder/collectives.h"
#include "estimator/command/recorder/journal.h"
#include "estimator/command/recorder/operators.h"
#include "estimator/command/recorder/values/contents.h"
#include "estimator/command/recorder/values/host_weights.h"
#include "estimator/command/recorder/values/value_layer.h"
#include "estimator/hardware/fft_workspace.h"
#include "report/profile/profile.h"

namespace memcast {
namespace {

// Winograd's algorithm for 3x3 kernels transforms each 2x2 tile of the input and the output into 4x4.
constexpr Bytes kAllowanceOfAutotuning = 4;

enum Stop : std::uint8_t { kGoOn, kStepsAreRun, kRepeats };

int open_calls = 0;
int open_backward_passes = 0;
bool has_stepped_in_backward = false;
bool has_stepped_last = false;

void locked(const auto& work) {
  const std::scoped_lock lock(journal().mutex);
  work(journal().log);
}

std::int64_t thread_number() { return static_cast<std::int64_t>(at::RecordFunction::currentThreadId()); }
std::int64_t next_node() { return static_cast<std::int64_t>(at::sequence_number::peek()); }

template <class Enum>
Enum named(std::span<const std::string_view> names, std::string_view name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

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

Stop reason_to_stop() {
  if (open_calls > 0 || open_backward_passes > 0) return kGoOn;
  const std::scoped_lock lock(journal().mutex);
  if (journal().pace.has_run_all_steps()) return kStepsAreRun;
  return journal().pace.has_repeated_enough() ? kRepeats : kGoOn;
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

void log_cudnn_allowance(Bytes data) {
  const bool is_autotuned = at::globalContext().benchmarkCuDNN();
  locked([&](LogWriter& log) {
    static std::once_flag told;
    if (is_autotuned) std::call_once(told, [&] { log.fact("cudnn_benchmark", "1"); });
    log.write(Entry::kCudnnAllowance, {data * (is_autotuned ? kAllowanceOfAutotuning : 1)});
  });
}

void assume(Confidence confidence, const char* text) {
  const std::int64_t line = journal().source_line();
  locked([&](LogWriter& log) { log.write(Entry::kAssumption, {static_cast<int>(confidence), log.text(text), line}); });
}

void tap_null_gpu(null_gpu::Taps& taps, int (*on_guess)(Guess, std::int64_t)) {
  taps.on_cudnn_call = [](int card) {
    if (is_convolving()) locked([&](LogWriter& log) { log.write(Entry::kCudnnCall, {card}); });
  };
  taps.on_managed_memory = [](Bytes bytes) {
    static Bytes total = 0;
    locked([&](LogWriter& log) { log.fact("managed", std::to_string(total += bytes)); });
  };
  taps.on_blas_workspace = [](const void* address) {
    locked([&](LogWriter& log) {
      static auto* known = new std::unordered_set<std::int64_t>;
      const auto storage = journal().storages.find(address);
      if (storage == journal().storages.end() || !known->insert(storage->second).second) return;
      log.write(Entry::kRole, {storage->second, static_cast<int>(Category::kWorkspaces), -1, log.text("cuBLAS")});
    });
  };
  const auto on_recurrent_layer = [] {
    static std::once_flag told;
    std::call_once(told, assume, Confidence::kApproximate,
                   "cuDNN's reserve and workspace for a recurrent layer follow a formula");
  };
  const auto on_fourier_transform = [] {
    static std::once_flag told;
    std::call_once(told, assume, Confidence::kUpperBound, kFftAssumption);
  };
  start_value_layer(taps, {on_guess, log_cudnn_allowance, on_recurrent_layer, on_fourier_transform});
}

null_gpu::Taps* find_taps() { return static_cast<null_gpu::Taps*>(dlsym(RTLD_DEFAULT, null_gpu::kTapsSymbol)); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Takes two of the null GPU's taps. Whether there is a null GPU.
bool memcast_load(void (*on_lack)(const char*), void (*on_more_cards)(int)) {
  journal();
  null_gpu::Taps* taps = find_taps();
  if (taps != nullptr) std::tie(taps->on_lack, taps->on_more_cards) = std::pair(on_lack, on_more_cards);
  return taps != nullptr;
}

/// Once CUDA has started.
bool memcast_start(bool takes_times, std::int64_t (*source_line)(), int (*on_guess)(Guess, std::int64_t)) {
  journal().takes_times = takes_times;
  journal().source_line = source_line;
  if (!watch_allocations()) return false;
  watch_operators();
  if (null_gpu::Taps* taps = find_taps()) tap_null_gpu(*taps, on_guess);
  pthread_atfork(nullptr, nullptr, [] { journal().is_active = false; });
  journal().is_active = true;
  return true;
}

void memcast_finish() {
  if (journal().is_active.exchange(false)) finish_allocations();
  locked([](LogWriter& log) {
    journal().write_time();
    log.fact("finished", "1");
    log.flush();
  });
}

void memcast_flush() {
  locked([](LogWriter& log) { log.flush(); });
}

std::int64_t memcast_text(const char* text) {
  const std::scoped_lock lock(journal().mutex);
  return journal().log.text(text);
}

void memcast_write(const char* entry, const std::int64_t* numbers, std::size_t count) {
  locked([&](LogWriter& log) { log.write(named<Entry>(kEntryNames, entry), {}, {numbers, count}); });
}

/// Writes the entry with the tensor's storage before the numbers, if the tensor is on the GPU.
void memcast_write_about(const c10::TensorImpl* tensor, const char* entry, const std::int64_t* numbers,
                         std::size_t count) {
  locked([&](LogWriter& log) {
    if (const auto storage = journal().storage_of(*tensor))
      log.write(named<Entry>(kEntryNames, entry), {*storage}, {numbers, count});
  });
}

/// The same for each live storage that was made after the first `storages`.
void memcast_write_about_later(std::int64_t storages, const char* entry, const std::int64_t* numbers,
                               std::size_t count) {
  locked([&](LogWriter& log) {
    if (storages == journal().storages_made) return;
    for (const auto& [address, storage] : journal().storages) {
      if (storage >= storages) log.write(named<Entry>(kEntryNames, entry), {storage}, {numbers, count});
    }
  });
}

/// These two do nothing if they give a reason to stop.
int memcast_enter(std::int64_t module, bool is_training) {
  if (const Stop stop = reason_to_stop(); stop != kGoOn) return stop;
  ++open_calls;
  count_module_calls(1);
  log_boundary(Entry::kEnter,
               {module, c10::GradMode::is_enabled() ? 1 : 0, is_training ? 1 : 0, thread_number(), next_node()});
  return kGoOn;
}

int memcast_begin(Phase phase) {
  if (const Stop stop = phase == Phase::kBackward ? reason_to_stop() : kGoOn; stop != kGoOn) return stop;
  open_backward_passes += phase == Phase::kBackward ? 1 : 0;
  log_boundary(Entry::kBegin, {static_cast<int>(phase)});
  return kGoOn;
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

void memcast_note_optimizer() { journal().pace.on_optimizer(); }
void memcast_note_skip() { journal().pace.on_skip(); }

bool memcast_may_skip(bool trains, bool is_patient) {
  const std::scoped_lock lock(journal().mutex);
  return journal().pace.may_skip(trains, is_patient);
}

/// The live bytes, the live storages, the steps and backward passes that have run, and all bytes and storages ever
/// allocated.
void memcast_read_counts(std::int64_t* counts) {
  const std::scoped_lock lock(journal().mutex);
  const Pace& pace = journal().pace;
  std::ranges::copy(std::array{journal().live_bytes, std::ssize(journal().storages), pace.steps(),
                               pace.backward_passes(), pace.allocated_in_all(), journal().storages_made},
                    counts);
}

void memcast_wrap_new_kernels() { wrap_new_kernels(); }
void memcast_stand_in_for_collectives(const Peers* others) { stand_in_for_collectives(*others); }

void memcast_forget_contents(c10::TensorImpl* tensor) {
  forget_contents(at::Tensor(c10::intrusive_ptr<c10::TensorImpl>::reclaim_copy(tensor)));
}

void memcast_note_parameter(const c10::TensorImpl* tensor) {
  if (tensor->has_storage() && !tensor->key_set().has(c10::DispatchKey::Python)) note_host_weights(tensor->storage());
}

bool memcast_is_blank(const char* start, std::size_t bytes) { return is_blank(start, bytes); }

}  // extern "C"
#pragma GCC visibility pop

}  // namespace memcast
