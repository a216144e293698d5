#include "analysis/readings.h"

#include <algorithm>

#include "analysis/peak_contents.h"

namespace memcast {

std::vector<Reading> read_after(std::span<const std::size_t> counts, const Recording& run, const Replay& replay) {
  const std::vector<Category> categories = categories_of(run);
  std::vector<Reading> readings;
  Replay::Counters now;
  BytesByCategory parts{};
  std::size_t index = 0;
  for (const std::size_t end : counts) {
    Reading reading{.peak_allocated = now.allocated, .peak_reserved = now.reserved, .by_category = parts};
    for (; index < end; ++index) {
      const Trace::Event& event = run.trace.events[index];
      if (event.has_storage()) {
        parts.at(static_cast<std::size_t>(categories[event.storage])) +=
            replay.after_event[index].allocated - now.allocated;
      }
      now = replay.after_event[index];
      reading.peak_reserved = std::max(reading.peak_reserved, now.reserved);
      if (now.allocated > reading.peak_allocated) {
        reading.peak_allocated = now.allocated;
        reading.by_category = parts;
      }
    }
    reading.allocated = now.allocated;
    if (run.observed && !run.observed->seconds.empty()) reading.seconds = run.observed->seconds.at(readings.size());
    readings.push_back(reading);
  }
  return readings;
}

}  // namespace memcast
