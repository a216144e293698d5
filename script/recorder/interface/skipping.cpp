// Gives the hooks the counts by which they skip turns of a loop, and what those turns would have left behind.
#include <algorithm>

#include "recording/growth.h"
#include "script/recorder/journal.h"
#include "script/recorder/work.h"

namespace memcast {

#pragma GCC visibility push(default)
extern "C" {

void memcast_note_optimizer() { journal().pace.on_optimizer(); }

void memcast_repeat_work(std::int64_t times) { repeat_work(times); }

/// As `Counts` in recorder.py names them.
void memcast_read_counts(std::int64_t* counts) {
  const std::scoped_lock lock(journal().mutex);
  const Pace::Moment& now = journal().pace.now();
  const Pace::Moment& news = journal().pace.latest_news();
  std::ranges::copy(std::array{journal().live_bytes, std::ssize(journal().storages), now.steps, now.backward_passes,
                               journal().pace.allocated_in_all(), journal().storages_made, journal().whole_reads,
                               journal().empty_results, now.work(), now.news, now.work() - news.work(),
                               now.steps - news.steps, now.pieces - news.pieces},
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
