#include "script/log/leak.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "analysis/leaks.h"

namespace memcast {
namespace {

/// What a step left behind for good, or for longer than a step.
bool stays(const Recording& run, const Storage& storage) {
  return !storage.released_by || run.position_of(*storage.released_by).step > run.position_of(storage.made_by).step + 1;
}

/// The line that made most of what stays of the late steps.
std::string line_of_leftovers(const Recording& run) {
  std::map<std::string, Bytes> by_line;
  for (const Storage& storage : run.flow().storages()) {
    if (stays(run, storage) && run.position_of(storage.made_by).step > std::min(run.steps_run() - 1, 1))
      by_line[run.stacks.line_of(run.flow().graph()[storage.made_by].stack)] += storage.bytes;
  }
  return by_line.empty() ? ""
                         : std::ranges::max_element(by_line, {}, [](const auto& entry) { return entry.second; })->first;
}

/// Those with tensors that one line has made in several stretches of the job. A loop's variable may have two.
std::set<std::size_t> keepers_of_leftovers(const Recording& run) {
  std::map<std::tuple<std::size_t, Stack, std::optional<std::string>>, std::set<std::size_t>> stretches;
  std::set<std::size_t> keepers;
  for (std::size_t id = 0; id < run.labels.size(); ++id) {
    const Storage& storage = run.flow().storages()[id];
    const auto keeper = run.labels[id].keeper;
    if (!keeper || !stays(run, storage)) continue;
    const Operation& maker = run.maker_of(id);
    const auto key = std::tuple(*keeper, maker.stack, run.place_of(storage.made_by).module);
    stretches[key].insert(maker.stretch);
    if (stretches[key].size() > 2) keepers.insert(*keeper);
  }
  return keepers;
}

/// The steps that the log only counts added nothing.
Bytes over_all_steps(Bytes growth, const Recording& run, const Log& log) {
  double counted = 0;
  for (const Log::Line& line : log.lines())
    counted += line.entry == Entry::kRepeated ? static_cast<double>(line[0]) : 0;
  if (counted == 0) return growth;
  return static_cast<Bytes>(std::ceil(static_cast<double>(growth) * (1 - (counted / run.course.steps_run))));
}

Assumption cause_of_leak(const Recording& run) {
  std::set<std::string> keepers;
  for (const std::size_t number : keepers_of_leftovers(run)) {
    const Keeper& keeper = run.keepers[number];
    keepers.insert(keeper.source.empty() ? describe(keeper) : fmt::format("{} `{}`", keeper.source, keeper.code));
  }
  const std::string kept = keepers.empty() ? "" : fmt::format("It is kept by {}. ", fmt::join(keepers, " and "));
  return {.text = fmt::format(". {}Most of it is made at {}", kept, line_of_leftovers(run))};
}

}  // namespace

void add_leak(Recording& run, const Log& log, bool are_steps_given) {
  constexpr double kNegligibleShare = 0.001;
  constexpr double kNegligibleBytes = 2 * kMiB;
  run.growth_per_step = over_all_steps(leak_of_script(run), run, log);
  // What an epoch keeps may be dropped at its end. So the epochs add up only where the steps show that they do.
  double unseen = 0;
  double in_all_epochs = 0;
  Bytes in_epoch = 0;
  for (const Log::Line& line : log.lines()) {
    if (line.entry != Entry::kSkipped || line[2] != 0) continue;
    in_all_epochs += static_cast<double>(line[3] > 0 ? line[3] : line[0]) * static_cast<double>(run.growth_per_step);
    unseen = std::max({unseen, in_all_epochs, static_cast<double>(line[0]) * static_cast<double>(line[1])});
    in_epoch = std::max(in_epoch, static_cast<Bytes>(line.index(1, kMostBytes)));
  }
  const bool is_negligible =
      unseen <=
      std::max(kNegligibleBytes, kNegligibleShare * static_cast<double>(run.most_live_bytes(run.steps_run())));
  if (!is_negligible) run.growth_per_step = std::max(run.growth_per_step, in_epoch);
  run.course.covers_later_steps = is_negligible && (run.course.ran_to_end || are_steps_given);
  if (run.growth_per_step > 0) state_leak(run, cause_of_leak(run), run.course.covers_later_steps);
}

}  // namespace memcast
