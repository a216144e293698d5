// What the recorder's parts share: the log, and what they must remember to write it.
#pragma once

#include <c10/core/TensorImpl.h>

#include <atomic>
#include <mutex>
#include <optional>
#include <unordered_map>

#include "recording/vocabulary.h"
#include "script/recorder/log_writer.h"
#include "script/recorder/pace.h"

namespace memcast {

/// The allocator's lock comes before this one's, and Python's too. So neither is called while it is held.
struct Journal {
  /// Of a live storage.
  struct Unknowns {
    Bytes loose_bytes = 0;  ///< Its size, until it has a role.
    bool has_shape = false;
  };

  std::mutex mutex;
  LogWriter log;
  Pace pace;
  std::unordered_map<const void*, std::int64_t> storages;  ///< The live ones, by address.
  std::unordered_map<std::int64_t, Unknowns> unknowns;     ///< By storage.
  std::int64_t storages_made = 0;
  Bytes live_bytes = 0;
  Bytes loose_bytes = 0;
  std::int64_t whole_reads = 0;    ///< Of a single integer from a tensor.
  std::int64_t empty_results = 0;  ///< On the GPU.

  std::atomic<bool> is_active = false;  ///< From the start of CUDA to the end of the script, and not in a fork of it.
  bool takes_times = false;
  std::int64_t (*source_line)() = nullptr;  ///< The user's line that this thread runs, as a text of the log.
  std::int64_t (*stack)() = nullptr;        ///< All of its calls, as a frame of the log, or -1.

  [[nodiscard]] std::optional<std::int64_t> storage_of(const c10::TensorImpl& tensor) const {
    if (!tensor.has_storage()) return std::nullopt;
    const auto found =
        storages.find(tensor.unsafe_storage().unsafeGetStorageImpl()->_mutable_data_ptr_no_checks().get());
    return found != storages.end() ? std::optional(found->second) : std::nullopt;
  }

  void write_time();
  void note_role_of(std::int64_t storage);
};

/// Whether this thread is in Python's garbage collector.
inline thread_local bool is_collecting = false;

/// It is never destroyed, as tensors outlive static destructors.
Journal& journal();

/// At the user's line that this thread runs. The journal must not be locked.
void assume(Confidence confidence, const char* text);

/// The same, unless that has been said.
void assume_once(Confidence confidence, const char* text);

/// Calls `work` with the log, while the journal is locked.
void locked(const auto& work) {
  const std::scoped_lock lock(journal().mutex);
  work(journal().log);
}

}  // namespace memcast
