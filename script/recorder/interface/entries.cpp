// Lets the hooks write to the log.
#include <algorithm>

#include "script/recorder/journal.h"

namespace memcast {
namespace {

Entry entry_named(std::string_view name) {
  return static_cast<Entry>(std::ranges::find(kEntryNames, name) - kEntryNames.begin());
}

void write_about(std::int64_t storage, Entry entry, std::span<const std::int64_t> numbers) {
  journal().log.write(entry, {storage}, numbers);
  if (entry == Entry::kRole) journal().note_role_of(storage);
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
  const std::scoped_lock lock(journal().mutex);
  if (const auto storage = journal().storage_of(*tensor)) write_about(*storage, entry_named(entry), {numbers, count});
}

/// The same for each live storage that was made after the first `storages`.
void memcast_write_about_later(std::int64_t storages, const char* entry, const std::int64_t* numbers,
                               std::size_t count) {
  const std::scoped_lock lock(journal().mutex);
  if (storages == journal().storages_made) return;
  for (const auto& [address, storage] : journal().storages) {
    if (storage >= storages) write_about(storage, entry_named(entry), {numbers, count});
  }
}

/// The size of the tensor's storage, if that is on the GPU and has no role. For no tensor, the sum of all such.
Bytes memcast_loose_bytes(const c10::TensorImpl* tensor) {
  const std::scoped_lock lock(journal().mutex);
  if (tensor == nullptr) return journal().loose_bytes;
  const auto storage = journal().storage_of(*tensor);
  return storage ? journal().unknowns[*storage].loose_bytes : 0;
}

/// A callback of Python's garbage collector, which calls it before and after each collection.
void memcast_on_collection(void* /*phase*/, void* /*counts*/) { is_collecting = !is_collecting; }

}  // extern "C"
#pragma GCC visibility pop

}  // namespace memcast
