#include "script/log/statements.h"

#include <fmt/format.h>

#include <algorithm>

#include "hardware/torch_release.h"
#include "script/log/course.h"
#include "script/log/leak.h"
#include "script/log/nccl_use.h"
#include "support/text.h"

namespace memcast {
namespace {

void add_settings(Recording& run, Recording::Observed& observed, const Log& log) {
  run.torch = release_named(log.fact("torch"));
  if (!log.fact("workspaces").empty()) run.workspaces = log.fact("workspaces");
  observed.settings = log.fact("allocator");
  observed.retries = to_number<int>(log.fact("retries")).value_or(0);
  if (const auto billionths = log.number("fraction"))
    observed.memory_fraction = std::clamp(static_cast<double>(*billionths) / 1e9, 0.0, 1.0);
}

/// A new release may ask the GPU what the null GPU answers wrongly. A measured run names its card, and needs no trust.
void add_doubt_of_release(Recording& run, const Log& log) {
  if (release_for(run.torch).version == run.torch || !log.fact("card").empty()) return;
  run.assumptions.push_back(
      {.text = fmt::format("nobody has checked memcast with PyTorch {}, and the null GPU is taken to serve it as it "
                           "does {}",
                           release_name(run.torch), release_name(release_for(run.torch).version))});
}

void add_what_hooks_said(Recording& run, const Log& log) {
  for (const Log::Line& line : log.lines()) {
    if (line.entry == Entry::kWarning)
      run.warnings.push_back(describe(Assumption{.text = log.text(line[0]), .source = log.text(line[1])}));
    if (line.entry != Entry::kAssumption) continue;
    add_once(run.assumptions, {.confidence = static_cast<Confidence>(line.index(0, names_of(Confidence()).size())),
                               .text = log.text(line[1]),
                               .source = log.text(line[2])});
  }
}

void add_foreign_memory(Recording& run, const Log& log) {
  run.foreign_bytes = std::clamp<Bytes>(log.number("foreign").value_or(0), 0, kMostBytes >> 12U);
  if (run.foreign_bytes == 0) return;
  run.assumptions.push_back({.confidence = Confidence::kUpperBound,
                             .text = fmt::format("a library takes up to {} past PyTorch's allocator. That is counted "
                                                 "with the CUDA context, as if it were held all the time",
                                                 format_bytes(run.foreign_bytes))});
}

void add_serving(Recording& run, const Log& log) {
  const auto count = [&](std::string_view name) {
    return std::clamp<std::int64_t>(log.number(fmt::format("serving {}", name)).value_or(0), 0, kMostBytes >> 12U);
  };
  Serving serving{log.fact("serving engine"), count("cards"),          count("length"),
                  count("length_of_model"),   count("most_sequences"), count("kv_tokens")};
  if (const std::string refusal = log.fact("serving refusal"); !refusal.empty()) serving.refusal = refusal;
  if (count("longest_length") > 0) serving.longest_length = count("longest_length");
  for (const auto& [name, part] : kServingParts) serving.*part = count(name);
  run.serving = serving;
  run.nccl_allowance = count("nccl");
  run.foreign_bytes = std::clamp<Bytes>(log.number("foreign").value_or(0), 0, kMostBytes >> 12U);
  run.assumptions.push_back({.confidence = Confidence::kUpperBound,
                             .text = "allowances stand for what CUDA and NCCL take beside PyTorch. They are meant to "
                                     "leave fewer tokens than a real card has"});
}

void add_work(Work& work, const Log& log) {
  const std::string counts = log.fact("work");
  const std::vector<std::string_view> words = split(counts, ' ');
  for (std::size_t at = 0; at < std::min(words.size(), work.counts.size()); ++at)
    work.counts.at(at) = static_cast<double>(to_number<std::uint64_t>(words[at]).value_or(0));
  const std::string neighbours = log.fact("neighbours");
  for (const std::string_view word : split(neighbours, ' ')) {
    if (const auto rank = to_number<int>(word)) work.neighbours.insert(*rank);
  }
}

void add_warnings_of_facts(Recording& run, const Log& log) {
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

}  // namespace

void add_statements(Recording& run, const Log& log, bool are_steps_given) {
  if (run.observed) add_settings(run, *run.observed, log);
  add_doubt_of_release(run, log);
  add_what_hooks_said(run, log);
  if (!log.fact("serving engine").empty()) {
    add_serving(run, log);
    return;
  }
  add_nccl_allowance(run, log);
  add_foreign_memory(run, log);
  add_course(run, log, are_steps_given);
  add_work(run.work, log);
  add_leak(run, log, are_steps_given);
  add_warnings_of_facts(run, log);
}

}  // namespace memcast
