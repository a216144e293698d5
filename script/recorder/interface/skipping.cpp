// Tells the loaders whether they may skip batches, and what those would have left behind.
#include <algorithm>

#include "recording/growth.h"
#include "script/recorder/journal.h"

namespace memcast {

#pragma GCC visibility push(default)
extern "C" {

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

/// `live` has the live bytes and storages before each of several batches.
Bytes memcast_leak_of_batches(const std::int64_t* live, std::size_t batches, bool have_one_shape) {
  std::vector<LiveMemory> starts(batches);
  for (LiveMemory& start : starts) {
    start.requested = *live++;
    start.storages = *live++;
    start.in_blocks = start.requested + (start.storages * round_to_block(1));  // At most.
  }
  return leak_of_batches(starts, have_one_shape);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace memcast
