// Judges whether memory leaks from step to step, and whether more steps must be run to know.
//
// Both engines, the monitors and the recorder ask here. The recorder links no library of memcast's, so all is inline.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "recording/vocabulary.h"

namespace memcast {

/// What is alive between two steps, or two batches.
struct LiveMemory {
  Bytes requested = 0;
  Bytes in_blocks = 0;  ///< With each storage rounded up, as the allocator does.
  std::int64_t storages = 0;
};

/// The least of each part, where there are so many parts of one length.
inline std::vector<std::int64_t> floors_of(std::span<const LiveMemory> ends, std::size_t parts,
                                           std::int64_t LiveMemory::* figure) {
  const std::size_t length = ends.size() / parts;
  std::vector<std::int64_t> floors(parts);
  for (std::size_t part = 0; part < parts; ++part)
    floors[part] = std::ranges::min(ends.last((parts - part) * length).first(length), {}, figure).*figure;
  return floors;
}

inline bool keeps_rising(std::span<const LiveMemory> ends, std::size_t parts, std::int64_t LiveMemory::* figure) {
  const std::vector<std::int64_t> floors = floors_of(ends, parts, figure);
  return std::ranges::adjacent_find(floors, std::greater_equal()) == floors.end();
}

// The next three give the bytes that each step leaks, or zero. The less alike the steps are, the more proof they need.

/// For steps that memcast runs itself, from the end of loading on. Two of the later ones must add bytes. One that does
/// may have set something up, unless `is_changing` says that the model changed in it too.
inline Bytes leak_of_equal_steps(std::span<const LiveMemory> ends, bool is_changing) {
  const std::size_t after_first = ends.size() - 2;
  const std::size_t later = std::min(after_first, std::max<std::size_t>(after_first / 2, 2));
  ends = ends.last(later + 1);
  int rises = 0;
  for (std::size_t step = 1; step <= later; ++step) rises += ends[step].requested > ends[step - 1].requested ? 1 : 0;
  const Bytes total = ends.back().requested - ends.front().requested;
  return (rises >= 2 || (later == 1 && is_changing)) && total > 0 ? ceil_div(total, static_cast<Bytes>(later)) : 0;
}

/// For a script, whose steps may be of several kinds and sizes. Each third of those after the first must add storages,
/// or every one of them bytes.
inline Bytes leak_of_varying_steps(std::span<const LiveMemory> ends) {
  constexpr std::size_t kFewestForBytes = 6;
  if (ends.size() < 4) return 0;
  ends = ends.subspan(1);
  const bool adds_bytes = ends.size() >= kFewestForBytes && keeps_rising(ends, ends.size(), &LiveMemory::in_blocks);
  if (!adds_bytes && !keeps_rising(ends, 3, &LiveMemory::storages)) return 0;
  const std::vector<Bytes> floors = floors_of(ends, 3, &LiveMemory::in_blocks);
  return std::max<Bytes>((floors.back() - floors.front()) / (2 * (std::ssize(ends) / 3)), 0);
}

/// For the last few batches of a loader, while the script runs. Every one must add storages or, if they have one shape,
/// bytes.
inline Bytes leak_of_batches(std::span<const LiveMemory> ends, bool have_one_shape) {
  const bool adds_bytes = have_one_shape && keeps_rising(ends, ends.size(), &LiveMemory::requested);
  if (!adds_bytes && !keeps_rising(ends, ends.size(), &LiveMemory::storages)) return 0;
  return std::max((ends.back().in_blocks - ends.front().in_blocks) / (std::ssize(ends) - 1), round_to_block(1));
}

enum class Outlook : std::uint8_t {
  kSettled,
  kRising,    ///< The steps repeat, and the allocator still takes more for them.
  kChanging,  ///< The next step may be unlike the last.
};

/// Of any two sets of the allocator's counters.
bool takes_more(const auto& later, const auto& now) {
  return later.allocated > now.allocated || later.reserved > now.reserved;
}

/// Where the user has not given the number of steps.
inline bool needs_another_step(Outlook outlook, int steps_run) {
  constexpr int kMostChangingSteps = 10;
  constexpr int kMostRisingSteps = 50;
  return outlook != Outlook::kSettled &&
         steps_run < (outlook == Outlook::kRising ? kMostRisingSteps : kMostChangingSteps);
}

/// For a run that ended before it had settled. `change` is as "raised the peak".
inline Assumption doubt_of_later_steps(const std::string& change) {
  return {.text = "the last step still " + change + ", so later ones may take more. Try more --steps"};
}

}  // namespace memcast
