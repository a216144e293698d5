#include "report/search/fit_report.h"

#include "report/profile/json.h"
#include "report/text/serving.h"
#include "report/text/summary.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

Confidence confidence_of(const FitReport& report) {
  return std::ranges::max(report.trials, {}, &Trial::confidence).confidence;
}

std::string describe_result(const Trial& trial) {
  if (!trial.rejection.empty()) return "the model rejects it";
  if (trial.heavier) return "runs out with " + shell_line(trial.heavier->options);
  if (!trial.fits) return trial.peak.allocated > trial.usable ? "runs out" : "runs out through fragmentation";
  return trial.malloc_retries > 0 ? fmt::format("fits, with cudaMalloc retries: {}", trial.malloc_retries) : "fits";
}

Verdict describe_answer(const FitReport& report) {
  const Setup& setup = report.profile.setup;
  const bool is_sure = confidence_of(report) != Confidence::kApproximate;
  const std::string room = fmt::format("on {}, in {} after {} headroom", setup.gpu, format_bytes(setup.usable_bytes),
                                       format_percent(report.headroom));
  if (report.is_sweep) return {fmt::format("Sizes of {} {}", report.dimension, room)};
  if (report.fewest_cards) {
    return {fmt::format("{} = {} is {}the fewest that fits {}", report.dimension, *report.fewest_cards,
                        is_sure ? "" : "probably ", room),
            is_sure ? Tone::kGood : Tone::kDoubtful};
  }
  if (report.counts_cards) return {"No number of cards that was tried fits " + room, Tone::kBad};
  if (!report.largest) {
    return {fmt::format("{} of {} fits {}", is_sure ? "No size" : "Probably no size", report.dimension, room),
            Tone::kBad};
  }

  Verdict verdict{fmt::format("{} = {} is {}the largest that fits {}", report.dimension, *report.largest,
                              is_sure ? "" : "probably ", room),
                  is_sure ? Tone::kGood : Tone::kDoubtful};
  const auto next = std::ranges::upper_bound(report.trials, *report.largest, {}, &Trial::size);
  if (next != report.trials.end() && !next->rejection.empty()) {
    verdict.details.push_back(fmt::format("The model rejects {}: {}", next->size, next->rejection));
    verdict.details.emplace_back("If it takes only certain sizes, a larger one may fit: try --multiple-of.");
  } else if (!report.nothing_larger_fits) {
    verdict.details.emplace_back(
        "The next sizes run out through fragmentation, so one a little larger may happen to fit.");
  }
  if (std::ranges::any_of(report.trials.begin(), next,
                          [](const Trial& trial) { return !trial.fits && trial.rejection.empty(); })) {
    verdict.details.emplace_back(
        "Memory does not grow smoothly here: a smaller size runs out. More --headroom is safer.");
  }
  return verdict;
}

Verdict describe_server(const FitReport& report, const Serving& serving) {
  const bool is_sure = confidence_of(report) != Confidence::kApproximate;
  const std::string goal =
      fmt::format("{} on {}", count_of(static_cast<std::size_t>(report.requests), "request"), report.profile.setup.gpu);
  if (report.is_sweep) return {fmt::format("Sizes of {} for {}", report.dimension, goal)};
  const auto answer = report.counts_cards ? report.fewest_cards : report.largest;
  if (!answer) return {fmt::format("No {} that was tried holds {}", report.dimension, goal), Tone::kBad};
  Verdict verdict{fmt::format("{} = {} is {}the {} that holds {}", report.dimension, *answer,
                              is_sure ? "" : "probably ", report.counts_cards ? "fewest" : "longest", goal),
                  is_sure ? Tone::kGood : Tone::kDoubtful};
  if (!report.counts_cards && *answer == serving.length_of_model)
    verdict.details.emplace_back("The model takes no longer one.");
  if (report.requests > serving.most_sequences) {
    verdict.details.push_back(
        fmt::format("To run them at once, raise --max-num-seqs from {}.", serving.most_sequences));
  }
  return verdict;
}

Verdict verdict_of(const FitReport& report) {
  if (report.profile.serving) return describe_server(report, *report.profile.serving);
  Verdict verdict = describe_answer(report);
  if (report.profile.grows_without_end()) return leak_verdict(report.profile, verdict);
  if (const auto& heavier = report.heavier) {
    verdict.details.insert(verdict.details.begin(),
                           {fmt::format("That is with {}. With the defaults, {} = {} fits.",
                                        shell_line(heavier->options), report.dimension, report.largest_with_defaults),
                            how_to_settle(*heavier)});
  }
  return verdict;
}

std::string describe_cards(const Trial& trial) {
  return trial.cards.empty() ? "none" : fmt::to_string(fmt::join(trial.cards, " "));
}

Table servers_table(const FitReport& report) {
  Table table(">>><<", {report.dimension, "KV tokens", "requests", "", report.is_sweep ? "fits on" : ""});
  for (const Trial& trial : report.trials) {
    const Serving serving = trial.serving.value_or(Serving{.refusal = trial.rejection});
    table.add(
        {std::to_string(trial.size), format_tokens(serving.kv_tokens), fmt::format("{:.2f}", serving.max_concurrency()),
         serving.refusal.value_or(trial.fits ? "enough" : "too few"), report.is_sweep ? describe_cards(trial) : ""});
  }
  return table;
}

Table trials_table(const FitReport& report) {
  if (report.profile.serving) return servers_table(report);
  Table table(">>>><<",
              {report.dimension, "allocated", "reserved", "device total", "", report.is_sweep ? "fits on" : ""});
  for (const Trial& trial : report.trials) {
    const auto figure = [&](Bytes bytes) { return trial.rejection.empty() ? format_bytes(bytes) : "-"; };
    table.add({std::to_string(trial.size), figure(trial.peak.allocated), figure(trial.peak.reserved),
               figure(trial.peak.device()), describe_result(trial), report.is_sweep ? describe_cards(trial) : ""});
  }
  return table;
}

}  // namespace

std::string render_terminal(const FitReport& report, Colour colour) {
  Table skipped("<<");
  for (const auto& [card, reason] : report.skipped_cards) skipped.add({card, reason});
  return render_terminal(verdict_of(report), colour) +
         section("Sizes that were tried", trials_table(report).render(), colour) +
         (report.skipped_cards.empty() ? "" : section("Cards that were skipped", skipped.render(), colour)) +
         section(method_title(report.profile), method_table(report.profile).render(), colour);
}

std::string render_json(const FitReport& report) {
  Json trials = Json::array();
  for (const Trial& trial : report.trials) {
    const auto figure = [&](Bytes bytes) { return trial.rejection.empty() ? Json(bytes) : Json(); };
    trials.push_back({{"size", trial.size},
                      {"fits", trial.fits},
                      {"allocated_bytes", figure(trial.peak.allocated)},
                      {"reserved_bytes", figure(trial.peak.reserved)},
                      {"device_bytes", figure(trial.peak.device())},
                      {"usable_bytes", figure(trial.usable)},
                      {"malloc_retries", trial.malloc_retries},
                      {"rejection", trial.rejection.empty() ? Json() : Json(trial.rejection)},
                      {"heavier", JsonWriter::write(trial.heavier)},
                      {"cards", report.is_sweep ? Json(trial.cards) : Json()}});
    if (trial.serving) trials.back()["serving"] = JsonWriter::write(trial.serving);
  }
  return format_json({{"schema_version", 1},
                      {"kind", report.is_sweep ? "sweep" : "fit"},
                      {"dimension", report.dimension},
                      {"largest", JsonWriter::write(report.largest)},
                      {"fewest", JsonWriter::write(report.fewest_cards)},
                      {"nothing_larger_fits", report.nothing_larger_fits},
                      {"heavier", JsonWriter::write(report.heavier)},
                      {"largest_with_defaults",
                       report.heavier ? Json(report.largest_with_defaults) : JsonWriter::write(report.largest)},
                      {"headroom", report.headroom},
                      {"confidence", name_of(confidence_of(report))},
                      {"assumptions", JsonWriter::write(report.profile.assumptions)},
                      {"setup", JsonWriter::write(report.profile.setup)},
                      {"skipped_cards", report.skipped_cards},
                      {"trials", trials}},
                     2);
}

}  // namespace memcast
