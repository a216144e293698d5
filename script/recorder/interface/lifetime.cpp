// Starts and ends the recording, and connects it to the null GPU.
#include <dlfcn.h>
#include <pthread.h>

#include <unordered_set>

#include "hardware/fft_workspace.h"
#include "recording/vocabulary.h"
#include "script/recorder/allocations.h"
#include "script/recorder/journal.h"
#include "script/recorder/operators.h"
#include "script/recorder/phases.h"
#include "script/recorder/values/made_up_use.h"
#include "script/recorder/values/value_layer.h"
#include "script/recorder/work.h"
#include "script/recorder/workspaces.h"

namespace memcast {
namespace {

bool is_recorded = false;  // This process, and not the one that it is a fork of.

void tap_null_gpu(null_gpu::Taps& taps, void (*on_foreign_kernel)()) {
  watch_workspaces(taps);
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
      journal().note_role_of(storage->second);
    });
  };
  taps.on_allowance = [](const char* assumption, bool is_bound) {
    if (journal().is_active) assume_once(is_bound ? Confidence::kUpperBound : Confidence::kApproximate, assumption);
  };
  taps.on_joined_cards = [](int count) {
    static std::string counts;
    locked([&](LogWriter& log) {
      log.fact("joined_cards", counts += (counts.empty() ? "" : " ") + std::to_string(count));
    });
  };
  const auto on_recurrent_layer = [] {
    assume_once(Confidence::kApproximate, "cuDNN's reserve and workspace for a recurrent layer follow a formula");
  };
  const auto on_fourier_transform = [] { assume_once(Confidence::kUpperBound, kFftAssumption); };
  start_value_layer(taps, {on_foreign_kernel, on_recurrent_layer, on_fourier_transform, is_in_own_operator,
                           is_copying_for_list, count_arithmetic});
}

null_gpu::Taps* find_taps() { return static_cast<null_gpu::Taps*>(dlsym(RTLD_DEFAULT, null_gpu::kTapsSymbol)); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

/// Takes two of the null GPU's taps. Whether there is a null GPU.
bool memcast_load(void (*on_lack)(const char*), void (*on_more_cards)(int), MadeUpListener listener) {
  journal();
  on_made_up = listener;
  null_gpu::Taps* taps = find_taps();
  if (taps != nullptr) std::tie(taps->on_lack, taps->on_more_cards) = std::pair(on_lack, on_more_cards);
  return taps != nullptr;
}

/// A pipe or a launcher may hide it from memcast.
void memcast_note_exit(int status) {
  if (status == 0 || !is_recorded) return;
  locked([&](LogWriter& log) {
    log.fact("exit_code", std::to_string(status));
    log.flush();
  });
}

/// Once CUDA has started.
bool memcast_start(bool takes_times, std::int64_t (*source_line)(), std::int64_t (*stack)(),
                   void (*on_foreign_kernel)()) {
  journal().takes_times = takes_times;
  journal().source_line = source_line;
  journal().stack = stack;
  if (!watch_allocations()) return false;
  watch_operators();
  if (null_gpu::Taps* taps = find_taps()) tap_null_gpu(*taps, on_foreign_kernel);
  on_exit([](int status, void* /*unused*/) { memcast_note_exit(status); }, nullptr);
  pthread_atfork(nullptr, nullptr, [] { journal().is_active = is_recorded = false; });
  journal().is_active = is_recorded = true;
  return true;
}

void memcast_finish() {
  end_own_step();
  if (journal().is_active.exchange(false)) {
    finish_allocations();
    state_work();
  }
  locked([](LogWriter& log) {
    if (const null_gpu::Taps* taps = find_taps(); taps != nullptr && taps->most_foreign_bytes > 0)
      log.fact("foreign", std::to_string(taps->most_foreign_bytes));
    journal().write_time();
    log.fact("finished", "1");
    log.flush();
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace memcast
