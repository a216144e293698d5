#include "estimator/command/log/findings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "report/text/summary.h"
#include "support/text.h"

namespace memcast {
namespace {

struct Live {
  Bytes bytes = 0;
  std::int64_t storages = 0;
};

/// At the end of each step. For a script that has none and was stopped, at the end of each pass.
std::vector<Live> live_at_ends(const Recording& run) {
  std::vector<Live> ends;
  Live live;
  std::size_t event = 0;
  for (std::size_t index = 0; index < run.timeline.marks.size(); ++index) {
    for (; event < run.events_at_mark[index]; ++event) {
      const Bytes change = run.trace.events[event].change();
      live.bytes += change > 0 ? round_to_block(change) : -round_to_block(-change);
      live.storages += static_cast<int>(change > 0) - static_cast<int>(change < 0);
    }
    const Mark& mark = run.timeline.marks[index];
    const bool ends_step = mark.edge == Edge::kEnd && mark.stretch.phase == Phase::kOptimizer;
    const bool ends_pass = mark.edge == Edge::kBefore && !mark.stretch.call && mark.stretch.phase != Phase::kBackward &&
                           run.timeline.modules[run.timeline.calls[mark.call.value_or(0)].module].is_weighted;
    if (run.course.steps_run == 0 ? ends_pass && !run.course.ran_to_end : ends_step) ends.push_back(live);
  }
  return ends;
}

/// Steps of several kinds may take turns, and batches differ in size. So a leak is more storages in each third of the
/// steps after the first, or more bytes in every one of them.
Bytes growth_of(std::span<const Live> ends) {
  if (ends.size() < 4) return 0;
  const std::size_t third = (ends.size() - 1) / 3;
  const auto least = [&](std::size_t part, auto member) {
    return std::ranges::min(ends.last(3 * third).subspan(part * third, third), {}, member).*member;
  };
  const auto is_no_rise = [](const Live& earlier, const Live& later) { return later.bytes <= earlier.bytes; };
  const bool adds_storages =
      least(0, &Live::storages) < least(1, &Live::storages) && least(1, &Live::storages) < least(2, &Live::storages);
  const bool adds_bytes = ends.size() > 6 && std::adjacent_find(ends.begin() + 1, ends.end(), is_no_rise) == ends.end();
  if (!adds_storages && !adds_bytes) return 0;
  return std::max<Bytes>((least(2, &Live::bytes) - least(0, &Live::bytes)) / static_cast<Bytes>(2 * third), 0);
}

/// The line that made most of what a late step left behind for good, or for longer than a step.
std::string line_of_leftovers(const Recording& run) {
  std::map<std::string, Bytes> by_line;
  for (const Storage& storage : run.flow().storages()) {
    const int made = run.position_of(storage.made_by).step;
    const bool stays = !storage.released_by || run.position_of(*storage.released_by).step > made + 1;
    if (stays && made > std::min(run.steps_run() - 1, 1))
      by_line[run.flow().graph()[storage.made_by].source] += storage.bytes;
  }
  return by_line.empty() ? ""
                         : std::ranges::max_element(by_line, {}, [](const auto& entry) { return entry.second; })->first;
}

Assumption describe_leak(const Recording& run, const Log& log) {
  std::vector<std::string> keepers;
  for (const Log::Line& line : log.lines()) {
    if (line.entry == Entry::kKeeper) keepers.push_back(fmt::format("{} `{}`", log.text(line[0]), log.text(line[1])));
  }
  const std::string kept = keepers.empty() ? "" : fmt::format("It is kept by {}. ", fmt::join(keepers, " and "));
  return {.text = fmt::format("memory leaks {} at every step. {}Most of it is made at {}",
                              format_bytes(run.growth_per_step), kept, line_of_leftovers(run))};
}

void add_leak(Recording& run, const Log& log, bool are_steps_given) {
  constexpr double kNegligibleShare = 0.001;
  constexpr double kNegligibleBytes = 2 * kMiB;
  run.growth_per_step = growth_of(live_at_ends(run));
  // What an epoch keeps may be dropped at its end. So the epochs add up only where the steps show that they do.
  double unseen = 0;
  double in_all_epochs = 0;
  Bytes in_epoch = 0;
  for (const Log::Line& line : log.lines()) {
    if (line.entry != Entry::kSkipped || line[2] != 0) continue;
    in_all_epochs += static_cast<double>(line[0]) * static_cast<double>(run.growth_per_step);
    unseen = std::max({unseen, in_all_epochs, static_cast<double>(line[0]) * static_cast<double>(line[1])});
    in_epoch = std::max(in_epoch, static_cast<Bytes>(line.index(1, kMostBytes)));
  }
  const bool is_negligible =
      unseen <=
      std::max(kNegligibleBytes, kNegligibleShare * static_cast<double>(run.most_live_bytes(run.steps_run())));
  if (!is_negligible) run.growth_per_step = std::max(run.growth_per_step, in_epoch);
  run.course.covers_later_steps = is_negligible && (run.course.ran_to_end || are_steps_given);
  if (run.growth_per_step == 0) return;
  if (run.course.covers_later_steps) {
    run.warnings.push_back(describe(describe_leak(run, log)));
  } else {
    run.assumptions.push_back(describe_leak(run, log));
  }
}

void add_course(Recording& run, const Log& log, bool are_steps_given) {
  for (const Log::Line& line : log.lines()) {
    if (line.entry == Entry::kSkipped)
      run.course.batches_skipped += static_cast<std::int64_t>(line.index(0, 1UL << 40U));
  }
  run.course.ran_to_end = log.fact("stopped").empty();
  if (run.course.ran_to_end) return;
  if (log.fact("stopped") == "epochs") {
    run.warnings.emplace_back("the script was stopped once whole epochs repeated");
    return;
  }
  run.course.is_cut_off = !are_steps_given;
  const std::string beyond = "Later steps, an evaluation or what follows the loop may take more";
  if (are_steps_given) {
    run.warnings.push_back(fmt::format("{}: the script was stopped here. {}", log.fact("stopped_at"), beyond));
  } else {
    run.assumptions.push_back(
        {.text = fmt::format(
             "the script was stopped here, as it only repeated itself. {}: give --steps with a number, or all", beyond),
         .source = log.fact("stopped_at")});
  }
}

void add_settings(Recording& run, Recording::Observed& observed, const Log& log) {
  const std::string torch = log.fact("torch") + "..";
  const std::vector<std::string_view> parts = split(torch, '.');
  run.torch = {to_number<int>(parts[0]).value_or(0), to_number<int>(parts[1]).value_or(0)};
  observed.settings = log.fact("allocator");
  observed.retries = to_number<int>(log.fact("retries")).value_or(0);
  if (const auto billionths = log.number("fraction"))
    observed.memory_fraction = std::clamp(static_cast<double>(*billionths) / 1e9, 0.0, 1.0);
}

/// docs/multi-gpu.md has the reports that these are the highest of.
Bytes nccl_allowance(const Log& log) {
  constexpr Bytes kForEachGroup = 1'600'000'000;
  constexpr Bytes kForGroupOfOne = 512 * kMiB;
  constexpr Bytes kForAllToAll = 3'280'000'000;
  const auto count = [&](const char* fact) { return std::clamp<std::int64_t>(log.number(fact).value_or(0), 0, 1'000); };
  return (count("nccl_groups") * kForEachGroup) + (count("nccl_groups_of_one") * kForGroupOfOne) +
         (count("nccl_all_to_all") * kForAllToAll);
}

}  // namespace

void add_findings(Recording& run, const Log& log, bool are_steps_given) {
  if (run.observed) add_settings(run, *run.observed, log);
  for (const Log::Line& line : log.lines()) {
    if (line.entry == Entry::kWarning)
      run.warnings.push_back(describe(Assumption{.text = log.text(line[0]), .source = log.text(line[1])}));
    if (line.entry != Entry::kAssumption) continue;
    add_once(run.assumptions, {.confidence = static_cast<Confidence>(line.index(0, names_of(Confidence()).size())),
                               .text = log.text(line[1]),
                               .source = log.text(line[2])});
  }
  run.nccl_allowance = nccl_allowance(log);
  add_course(run, log, are_steps_given);
  add_leak(run, log, are_steps_given);
  if (log.number("cudnn_benchmark")) {
    run.warnings.emplace_back(
        "cudnn.benchmark is on, so the cuDNN allowance is four times a convolution's input and output. While cuDNN "
        "tries its algorithms, it also takes what memory is free, and gives that back");
  }
  if (log.number("batches_unseen")) {
    run.warnings.emplace_back("not all batches that were skipped were looked at. They are taken to be like the others");
  }
  if (log.number("batches_vary")) {
    run.warnings.emplace_back(
        "batches differ in size, and the largest were run. Running all may leave more memory reserved");
  }
  if (const auto managed = log.number("managed")) {
    run.warnings.push_back(
        fmt::format("{} of managed memory is not counted. It moves to the host when the card is full, which is slow",
                    format_bytes(*managed)));
  }
}

}  // namespace memcast
