#include "report/text/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <ranges>

#include "job/option_table.h"
#include "report/text/serving.h"
#include "support/shares.h"
#include "support/text.h"

namespace memcast {
namespace {

std::string describe_retries(int retries) {
  if (retries == 0) return "no cudaMalloc retries";
  return fmt::format("{} cudaMalloc {}", retries, retries == 1 ? "retry" : "retries");
}

Bytes need_of(const Peak& peak, const Setup& setup) { return setup.usable_given ? peak.reserved : peak.device(); }

Bytes room_of(const Setup& setup) { return setup.usable_given ? setup.usable_bytes : setup.total_bytes; }

std::string describe_need(const Profile& profile) {
  const Setup& setup = profile.setup;
  const Bytes need = need_of(profile.peak, setup) - profile.peak.reserved + profile.reserved_need();
  const char* needs = profile.grows_without_end() ? "needs at least " : "needs ";
  return fmt::format("{}{} of {}{} ({})", profile.fits() || profile.measurement ? "" : needs, format_bytes(need),
                     format_bytes(room_of(setup)), setup.usable_given ? " usable" : "",
                     format_share(need, room_of(setup)));
}

std::string describe_shortfall(const Profile& profile, const OutOfMemory& failure) {
  if (profile.grows_without_end()) {
    return fmt::format("It is short by {} after the steps that ran, and each further step adds {}.",
                       format_bytes(failure.short_by), format_bytes(profile.growth_per_step));
  }
  const std::string text = fmt::format("The whole job is short by {}. The figures below assume a large enough card",
                                       format_bytes(failure.short_by));
  if (profile.peak.reserved <= profile.reserved_need()) return text + '.';
  return fmt::format("{}, where the allocator also keeps {} of freed blocks.", text,
                     format_bytes(profile.peak.reserved - profile.reserved_need()));
}

std::string describe_leak(const Profile& profile) {
  const std::int64_t skipped = profile.setup.steps > 0 ? profile.course.steps_skipped : profile.course.batches_skipped;
  const Bytes spare = std::max<Bytes>(profile.setup.usable_bytes - profile.peak.reserved, 0);
  return fmt::format("That is after {} steps. Each adds {}, which fills the card at about step {}.",
                     profile.setup.steps, format_bytes(profile.growth_per_step),
                     std::int64_t{profile.setup.steps} + skipped + 1 + (spare / profile.growth_per_step));
}

Verdict predicted_verdict(const Profile& profile) {
  const bool is_sure = profile.confidence() != Confidence::kApproximate;
  const auto lead = [&](const char* words) {
    const std::string seat = profile.seat == Seat() ? "" : ", for " + describe(profile.seat);
    return fmt::format("{} on {}{}: {}{}", words, profile.setup.gpu, for_steps(profile), describe_need(profile), seat);
  };
  if (profile.fits() && profile.grows_without_end()) return {lead("Leaks"), Tone::kBad, {describe_leak(profile)}};
  if (const auto& heavier = profile.heavier; heavier && !heavier->fits) {
    return {lead("May not fit"),
            Tone::kDoubtful,
            {fmt::format("With {} it takes {}, and does not fit.", shell_line(heavier->options),
                         format_bytes(need_of(heavier->peak, profile.setup))),
             how_to_settle(*heavier)}};
  }
  if (!profile.out_of_memory) {
    Verdict fits = is_sure ? Verdict{lead("Fits"), Tone::kGood} : Verdict{lead("Probably fits"), Tone::kDoubtful};
    if (profile.growth_per_step > 0 && !profile.setup.command.empty()) fits.details = {describe_leak(profile)};
    return fits;
  }
  const OutOfMemory& failure = *profile.out_of_memory;
  Verdict verdict{lead(is_sure ? "Does not fit" : "Probably does not fit"),
                  Tone::kBad,
                  {fmt::format("Runs out in {}.", describe(failure.place, failure.operation)),
                   fmt::format("It asks for {} with {} allocated and {} reserved, of {} usable.",
                               format_bytes(failure.requested), format_bytes(failure.allocated),
                               format_bytes(failure.reserved), format_bytes(profile.setup.usable_bytes)),
                   describe_shortfall(profile, failure)}};
  if (!profile.setup.command.empty()) {
    verdict.details.emplace_back("If the script catches that error and adapts, give --enforce-limit.");
  }
  return verdict;
}

Verdict measured_verdict(const Profile& profile, const Device& device) {
  Verdict verdict{
      fmt::format("{} on {}: {}", profile.fits() ? "Ran" : "Ran out of memory", device.name, describe_need(profile)),
      profile.fits() ? Tone::kGood : Tone::kBad};
  if (const auto& failure = profile.out_of_memory) {
    verdict.details = {
        fmt::format("It failed in {}. The figures below are those until then.", describe(failure->place)),
        fmt::format("It asked cudaMalloc for {} with {} allocated and {} reserved.", format_bytes(failure->requested),
                    format_bytes(failure->allocated), format_bytes(failure->reserved))};
  }
  if (profile.malloc_retries > 0) {
    verdict.details.emplace_back("The allocator had to empty its cache and retry, which is slow. Use a smaller batch.");
  }
  return verdict;
}

Verdict snapshot_verdict(const Profile& profile) {
  const std::string seat = profile.seat.card ? " on " + describe(profile.seat) : "";
  if (!profile.out_of_memory) {
    return {fmt::format("{}: up to {} allocated and {} reserved{}", profile.setup.model,
                        format_bytes(profile.peak.allocated), format_bytes(profile.peak.reserved), seat)};
  }
  const OutOfMemory& failure = *profile.out_of_memory;
  return {
      fmt::format("Ran out of memory{}: it asked for {} with {} free", seat, format_bytes(failure.requested),
                  format_bytes(failure.free_on_card)),
      Tone::kBad,
      {fmt::format("It failed in {}{}.", describe(failure.place, failure.operation),
                   failure.source.empty() ? "" : ", at " + failure.source),
       fmt::format("{} were allocated and {} reserved. The largest free block had {}.", format_bytes(failure.allocated),
                   format_bytes(failure.reserved), format_bytes(failure.largest_free_block)),
       "The figures below are those until then. The whole job may need more."}};
}

std::string describe_step(const Setup& setup) {
  std::vector<std::string> parts{setup.mode};
  if (setup.method != "forward") parts.push_back("method " + setup.method);
  if (setup.mode == "train") parts.push_back("optimizer " + setup.optimizer);
  if (setup.dtype) parts.push_back("weights in " + *setup.dtype);
  if (setup.autocast) parts.push_back("autocast to " + *setup.autocast);
  parts.push_back(count_of(static_cast<std::size_t>(setup.steps), "step"));
  if (setup.accumulate > 1) parts.back() += fmt::format(" of {} micro-batches", setup.accumulate);
  return fmt::to_string(fmt::join(parts, ", "));
}

std::string describe_course(const Course& course) {
  const std::string skipped =
      course.batches_skipped > 0 ? fmt::format(", with {} batches skipped", course.batches_skipped) : "";
  return fmt::format("{}{}, {}", describe_steps(course), skipped,
                     course.ran_to_end ? "to the script's end" : "and was then stopped");
}

void add_late_work(Table& table, std::span<const LateWork> late_work) {
  constexpr std::size_t kMostShown = 3;
  std::map<std::int64_t, std::vector<std::string>> by_step;
  for (const auto& [source, step] : late_work) by_step[step.value_or(0)].push_back(source);
  for (const auto& [step, sources] : by_step | std::views::take(kMostShown)) {
    const std::string when = step > 0 ? fmt::format("at step {}", step) : "when a value, the clock or chance decides";
    table.add({"Late work", fmt::format("run early at {}. It really comes {}",
                                        fmt::join(sources | std::views::take(kMostShown), ", "), when)});
  }
}

void add_course(Table& table, const Profile& profile) {
  table.add({"Job", profile.setup.model});
  if (const auto& serving = profile.serving) {
    table.add({"Ran", fmt::format("the start of {}, without weights and with a cold compile cache", serving->engine)});
    return;
  }
  table.add({"Ran", describe_course(profile.course)});
  add_late_work(table, profile.course.late_work);
  if (profile.setup.assumes_steady && profile.course.is_shortened)
    table.add({"Steady", "the steps that were skipped are taken to be like those that ran"});
}

/// What differs from the plainest training loop.
void add_refinements(Table& table, const Setup& setup) {
  std::map<std::string_view, std::vector<std::string>> phrases;  // By heading.
  for (const StepOption& option : step_options()) {
    const OptionValue value = option.value_in(setup);
    if (option.words.phrase.empty() || value == option.default_value()) continue;
    phrases[option.words.heading].push_back(fmt::format(fmt::runtime(option.words.phrase), text_of(value, ", ")));
  }
  if (setup.cudnn) phrases["With"].push_back("cuDNN " + *setup.cudnn);
  for (const auto& [heading, items] : std::views::reverse(phrases)) {
    table.add({std::string(heading), fmt::to_string(fmt::join(items, ", "))});
  }
}

const char* describe_runtime(std::string_view runtime) {
  if (runtime == "eager") return "eager Python";
  return runtime == "script" ? "the file's own graph, without fusion" : "TorchScript's fusing executor";
}

}  // namespace

std::string render_terminal(const Verdict& verdict, Colour colour) {
  std::string text = headline(verdict.headline, verdict.tone, colour);
  for (const std::string& detail : verdict.details) text += fmt::format("  {}\n", printable(detail));
  return text;
}

Verdict verdict_of(const Profile& profile) {
  if (profile.kind == Kind::kSamples) {
    return {fmt::format("{}: up to {} in {}", profile.setup.model, format_bytes(profile.peak.allocated),
                        count_of(profile.curve.size(), "sample"))};
  }
  if (profile.kind == Kind::kSnapshot) return snapshot_verdict(profile);
  if (profile.serving) return serving_verdict(*profile.serving, profile);
  return profile.measurement ? measured_verdict(profile, profile.measurement->device) : predicted_verdict(profile);
}

Verdict leak_verdict(const Profile& profile, const Verdict& for_first_steps) {
  return {"Leaks, so the answer depends on how many steps run",
          Tone::kBad,
          {for_first_steps.headline + '.', describe_leak(profile), "Fix the leak, or give --steps."}};
}

std::string for_steps(const Profile& profile) {
  const bool is_stated = !profile.setup.command.empty() && profile.setup.steps_given && !profile.course.ran_to_end;
  return is_stated ? " for " + count_of(static_cast<std::size_t>(profile.setup.steps), "step") : "";
}

std::string describe_workspaces(const std::string& source) {
  if (source == "none") return "cuDNN's are left out, since MEMCAST_WORKSPACES=none is set";
  return source == "margin" ? "a margin stands in for cuDNN's" : "as " + source + " gives them for this card";
}

std::string how_to_settle(const HeavierJob& heavier) {
  return fmt::format("To say which one matches your job, give {}, or {}.", shell_line(heavier.options),
                     shell_line(heavier.light_options));
}

std::string describe(const Place& place, const std::string& operation) {
  return operation.empty() || place.phase == Phase::kLoad ? describe(place)
                                                          : fmt::format("{}, in {}", describe(place), operation);
}

Table peaks_table(const Profile& profile) {
  const Peak& peak = profile.peak;
  Table table("<><");
  if (profile.kind == Kind::kSamples) return table;
  if (profile.serving) return parts_table(*profile.serving, profile.setup);
  std::string troubles = describe_retries(profile.malloc_retries);
  if (const auto& measured = profile.measurement) {
    troubles += ", " + count_of(static_cast<std::size_t>(measured->out_of_memory_events), "out-of-memory event");
  }
  table.add({"Peak allocated", format_bytes(peak.allocated), describe(peak.place, peak.operation)});
  for (const LiveTensor& block : profile.alive_at_peak) {
    if (block.kept_by != kCudnnWorkspace && block.kept_by != kCudnnMargin) continue;
    table.add({"  of which", format_bytes(block.bytes),
               block.kept_by + (block.module ? " for the layer " + module_label(*block.module) : "")});
  }
  table.add({"Peak active", format_bytes(peak.active)});
  table.add({"Peak reserved", format_bytes(peak.reserved), profile.kind == Kind::kSnapshot ? "" : troubles});
  if (profile.kind == Kind::kSnapshot) return table;  // It knows nothing of the card.
  table.add(
      {"CUDA context", format_bytes(peak.context), profile.measurement ? "with any other process on the card" : ""});
  if (peak.cudnn_allowance > 0) {
    table.add({"cuDNN allowance", format_bytes(peak.cudnn_allowance), "a margin for convolution workspaces"});
  }
  if (peak.cudnn_search > 0) {
    table.add({"cuDNN's search", format_bytes(peak.cudnn_search),
               "allocated while cudnn.benchmark first tries its engines. The job does not need it"});
  }
  if (peak.nccl_allowance > 0) {
    table.add(
        {"NCCL allowance", format_bytes(peak.nccl_allowance), "a margin for its buffers. Set it with --nccl-memory"});
  }
  table.add({"Device total", format_bytes(peak.device()),
             format_share(peak.device(), profile.setup.total_bytes) + " of the card"});
  return table;
}

std::string describe_cards_with_room(const Profile& profile) {
  constexpr std::size_t kMostNamed = 6;
  if (!profile.cards_with_room) return "";
  const std::span<const std::string> cards = *profile.cards_with_room;
  if (cards.empty()) return "None of the usual cards has room for this peak.";
  const std::size_t named = std::min(cards.size(), kMostNamed);
  return fmt::format("This peak has room on {}{}.", fmt::join(cards.first(named), ", "),
                     named < cards.size() ? " and " + count_of(cards.size() - named, "larger card") : "");
}

Table ranks_table(const Profile& profile) {
  Table table("<>>>><", {"", "allocated", "active", "reserved", "device total", ""});
  if (profile.ranks.size() < 2) return table;
  for (const auto& [seat, peak, fits] : profile.ranks) {
    table.add({describe(seat), format_bytes(peak.allocated), format_bytes(peak.active), format_bytes(peak.reserved),
               format_bytes(peak.device()), fits ? "fits" : "does not fit"});
  }
  return table;
}

Table steps_table(const Profile& profile) {
  Table table(">>>>>", {"step", "allocated", "active", "reserved", "of the card"});
  if (!profile.measurement) return table;
  for (const StepFigures& step : profile.measurement->steps) {
    table.add({std::to_string(step.step), format_bytes(step.peak_allocated), format_bytes(step.peak_active),
               format_bytes(step.peak_reserved), format_share(step.peak_reserved, profile.setup.total_bytes)});
  }
  return table;
}

Table changes_table(std::span<const SetupChange> changes, const std::string& before, const std::string& after) {
  Table table("<<<", {"", before, after});
  for (const SetupChange& change : changes) table.add({change.what, change.before, change.after});
  return table;
}

Table method_table(const Profile& profile) {
  const Setup& setup = profile.setup;
  Table table("<<");
  if (profile.kind == Kind::kSamples) return table;
  if (profile.kind == Kind::kSnapshot) {
    table.add({"File", setup.model});
    if (setup.allocator) table.add({"Allocator", *setup.allocator});
    table.add({"Labels", "phases and categories are inferred from stacks, and a snapshot has no shapes or variables"});
    for (const std::string& warning : profile.warnings) table.add({"Warning", warning});
    return table;
  }
  if (setup.command.empty()) {
    table.add({"Job", fmt::format("{}: {}", setup.model, describe_step(setup))});
    add_refinements(table, setup);
  } else {
    add_course(table, profile);
  }
  if (setup.allocator && !profile.serving) table.add({"Allocator", *setup.allocator});
  for (const Input& input : setup.inputs) {
    table.add({"Input", describe(input) + (input.dtype_inferred ? " (dtype inferred)" : "")});
  }
  for (const PlainArgument& argument : setup.arguments) {
    table.add({"Input", argument.name + " = " + argument.value + (argument.is_default ? " (default)" : "")});
  }
  table.add({"Runtime", fmt::format("PyTorch {}, {}", setup.torch,
                                    profile.serving ? profile.serving->engine : describe_runtime(setup.runtime))});
  if (setup.workspaces) table.add({"Workspaces", describe_workspaces(*setup.workspaces)});
  if (const auto& measured = profile.measurement) {
    const Device& device = measured->device;
    table.add({"Card", fmt::format("{}, with a driver for CUDA {}", device.name, device.driver)});
    table.add({"Versions", fmt::format("PyTorch {}, CUDA {}, cuDNN {}", device.torch, device.cuda, device.cudnn)});
    table.add({"Monitor", fmt::format("{}, from {}", measured->monitor, measured->started)});
  }
  table.add({"Confidence", std::string(name_of(profile.confidence()))});
  for (const std::string& line : describe_in_short(profile.assumptions)) table.add({"Assumes", line});
  for (const std::string& warning : profile.warnings) table.add({"Warning", warning});
  return table;
}

std::string method_title(const Profile& profile) {
  if (profile.kind == Kind::kSnapshot) return "Read from a snapshot of PyTorch's allocator";
  if (!profile.measurement) return "Predicted for";
  return profile.measurement->device.is_null_gpu ? "Measured on the null GPU" : "Measured on a real card";
}

}  // namespace memcast
