// Lets the hooks write to the log.
#include <algorithm>

#include "script/recorder/journal.h"

namespace memcast {
namespace {

Entry entry_named(std::string_view name) {
  return static_cast<Entry>(std::ranges::find(kEntryNames, name) - kEntryNames.begin());
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void memcast_flush() {
  locked([](LogWriter& log) { log.flush(); });
}

std::int64_t memcast_text(const char* text) {
  const std::scoped_lock lock(journal().mutex);
  return journal().log.text(text);
}

void memcast_write(const char* entry, const std::int64_t* numbers, std::size_t count) {
  locked([&](LogWriter& log) { log.write(entry_named(entry), {}, {numbers, count}); });
}

/// Writes the entry with the tensor's storage before the numbers, if the tensor is on the GPU.
void memcast_write_about(const c10::TensorImpl* tensor, const char* entry, const std::int64_t* numbers,
                         std::size_t count) {
  locked([&](LogWriter& log) {
    if (const auto storage = journal().storage_of(*tensor)) log.write(entry_named(entry), {*storage}, {numbers, count});
  });
}

/// The same for each live storage that was made after the first `storages`.
void memcast_write_about_later(std::int64_t storages, const char* entry, const std::int64_t* numbers,
                               std::size_t count) {
  locked([&](LogWriter& log) {
    if (storages == journal().storages_made) return;
    for (const auto& [address, storage] : journal().storages) {
      if (storage >= storages) log.write(entry_named(entry), {storage}, {numbers, count});
    }
  });
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace memcast
