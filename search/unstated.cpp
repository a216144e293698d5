#include "search/unstated.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "recording/recording.h"
#include "search/worst_case.h"
#include "support/activity.h"
#include "support/errors.h"
#include "support/text.h"

namespace memcast {
namespace {

/// What a run shows of the room that the heavier choices could take.
struct HeavierChoiceBounds {
  bool may_take_loss = false;
  bool may_be_scores = false;
  bool may_take_all_outputs = false;
  Bytes most_extra = 0;  ///< That a loss, Python's names and a kept output can add to the live bytes.

  void widen_for(const Recording& run);
};

void HeavierChoiceBounds::widen_for(const Recording& run) {
  // The old output, and four tensors of a loss in float32 where the output is in half precision.
  constexpr Bytes kCopiesOfOutput = 1 + (4 * 2);
  const LossSource& loss = run.timeline.loss_source;
  may_take_loss = may_take_loss || loss.is_of_tensor;
  may_be_scores = may_be_scores || loss.may_be_scores;
  may_take_all_outputs = may_take_all_outputs || loss.leaves_out_outputs;
  if (!run.dataflow) {
    most_extra = 2 * kMostBytes;  // No bound is known.
    return;
  }
  double extra = 0;
  for (std::size_t id = 0; id < run.flow().storages().size(); ++id) {
    const Storage& storage = run.flow().storages()[id];
    const Position& made = run.position_of(storage.made_by);
    const bool is_of_last_forward =
        made.phase == Phase::kForward && made.step == run.steps_run() && made.micro_batch == 0;
    const bool dies_in_forward =
        !storage.is_scratch && storage.released_by && run.position_of(*storage.released_by).phase == Phase::kForward;
    const Bytes copies = run.labels[id].is_output ? kCopiesOfOutput : static_cast<Bytes>(dies_in_forward);
    // An output may also be a view of a weight or an input.
    if (is_of_last_forward || made.phase == Phase::kLoad)
      extra += static_cast<double>(copies) * static_cast<double>(storage.bytes);
  }
  most_extra = std::max(most_extra, static_cast<Bytes>(std::min(extra, 2 * static_cast<double>(kMostBytes))));
}

struct Choice {
  std::vector<std::string> heavy;  ///< Words of the command line.
  std::vector<std::string> light;
  std::function<void(StepOptions&)> take;
};

using Choices = std::vector<Choice>;

Choice loss_choice(Loss loss) {
  return {{"--loss", name_in(kLosses, loss)}, {"--loss", "mean"}, [loss](StepOptions& step) { step.loss = loss; }};
}

/// A model that takes only token ids is trained to pick among classes. Any other may also be trained to match a tensor.
std::vector<Loss> usual_losses(const Profile& profile, const HeavierChoiceBounds& bounds) {
  std::vector<Loss> losses;
  if (bounds.may_be_scores) losses.push_back(Loss::kCrossEntropy);
  const auto is_float = [](const Input& input) { return input.dtype.find("float") != std::string::npos; };
  if (losses.empty() || std::ranges::any_of(profile.setup.inputs, is_float)) losses.push_back(Loss::kMse);
  return losses;
}

/// Each holds all the open choices at once, with that runtime and one of the losses.
std::vector<Choices> heavy_forms(const StepOptions& step, const Profile& profile, const HeavierChoiceBounds& bounds,
                                 Runtime runtime) {
  Choices open;
  if (!step.loss_of.is_stated() && bounds.may_take_all_outputs) {
    open.push_back(
        {{"--loss-of", "all"}, {"--loss-of", "first"}, [](StepOptions& heavy) { heavy.loss_of = LossOf::kAll; }});
  }
  if (!step.runtime.is_stated() && profile.setup.runtime != "eager") {
    open.push_back({{"--runtime", name_in(kRuntimes, runtime)}, {"--runtime", "script"}, [runtime](StepOptions& heavy) {
                      heavy.runtime = runtime;
                    }});
  }
  if (!step.keep_output.is_stated()) {
    open.push_back({{"--keep-output"}, {"--keep-output=false"}, [](StepOptions& heavy) { heavy.keep_output = true; }});
  }
  if (step.loss.is_stated() || !bounds.may_take_loss)
    return open.empty() ? std::vector<Choices>() : std::vector<Choices>{open};
  std::vector<Choices> forms;
  for (const Loss loss : usual_losses(profile, bounds)) {
    forms.push_back(open);
    forms.back().insert(forms.back().begin(), loss_choice(loss));
  }
  return forms;
}

Job with(Job job, const Choices& choices) {
  for (const Choice& choice : choices) choice.take(job.step);
  return job;
}

/// Most jobs are far from their limit, and need no second run. The factor is for fragmentation, and for a kept output
/// that holds on to a part of its graph.
bool passes_with_any_choice(const Profile& profile, const HeavierChoiceBounds& bounds, const Passes& passes) {
  constexpr Bytes kFactor = 2;
  if (bounds.may_take_all_outputs || bounds.most_extra > kMostBytes) return false;
  Profile bound{.setup = profile.setup, .peak = profile.peak};
  bound.peak.allocated = bound.peak.reserved = kFactor * (profile.peak.reserved + bounds.most_extra);
  return bound.peak.reserved <= profile.setup.usable_bytes && passes(bound);
}

/// No job has a loss that PyTorch refuses for its outputs, so such a choice is dropped.
Profile try_form(const Source& source, const Job& job, const Choices& form) {
  for (const std::set<std::string>& dropped : {std::set<std::string>(), {"--loss"}, {"--loss-of"}}) {
    Choices kept = form;
    const auto count =
        std::erase_if(kept, [&](const Choice& choice) { return dropped.contains(choice.heavy.front()); });
    try {
      if (count == dropped.size()) return worst_profile(source, with(job, kept));
    } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): the next try has less.
    }
  }
  Job heavy = with(job, form);
  heavy.step.loss = job.step.loss;
  heavy.step.loss_of = job.step.loss_of;
  return worst_profile(source, heavy);
}

Profile try_and_name_form(const Source& source, const Job& job, const Choices& form) try {
  return try_form(source, job, form);
} catch (const CannotTell& error) {
  std::vector<std::string> heavy;
  std::vector<std::string> light;
  for (const Choice& choice : form) {
    std::ranges::copy(choice.heavy, std::back_inserter(heavy));
    std::ranges::copy(choice.light, std::back_inserter(light));
  }
  throw CannotTell(fmt::format("with {}, which a usual job may have, {}", shell_line(heavy), error.what()),
                   fmt::format("If yours has none of it, give {}.", shell_line(light)));
}

std::optional<Heavier> find_heavier(const Source& source, const Job& job, const Passes& passes, const Profile& profile,
                                    const HeavierChoiceBounds& bounds) {
  if (!passes(profile) || passes_with_any_choice(profile, bounds, passes)) return std::nullopt;
  const Activity activity("Trying heavier choices");
  Choices worst;
  HeavierJob summary;
  std::vector<Choices> forms = heavy_forms(job.step, profile, bounds, Runtime::kEager);
  if (source.can_vary().may_fuse && !job.step.runtime.is_stated() && job.step.checkpoint.empty())
    std::ranges::move(heavy_forms(job.step, profile, bounds, Runtime::kFused), std::back_inserter(forms));
  for (const Choices& form : forms) {
    Profile heavy;
    try {
      heavy = try_and_name_form(source, job, form);
    } catch (const BadInput&) {
      if (!fuses(with(job, form).step.runtime)) throw;
      continue;  // That executor fails on some models, as under autocast. Then no job uses it.
    }
    if (passes(heavy) || heavy.peak.allocated <= summary.peak.allocated) continue;
    worst = form;
    summary = {.peak = heavy.peak, .fits = heavy.fits()};
  }
  if (worst.empty()) return std::nullopt;

  // The user is asked only about choices that matter, alone or beside the others.
  Choices asked = worst;
  for (const Choice& choice : worst) {
    Choices others = asked;
    std::erase_if(others, [&](const Choice& other) { return other.heavy == choice.heavy; });
    if (others.empty()) break;
    const Profile without = try_form(source, job, others);
    const bool adds_nothing = !passes(without) && without.peak.allocated >= summary.peak.allocated;
    if (!adds_nothing || !passes(try_form(source, job, {choice}))) continue;
    asked = std::move(others);
    summary = {.peak = without.peak, .fits = without.fits()};
  }
  for (const Choice& choice : asked) {
    std::ranges::copy(choice.heavy, std::back_inserter(summary.options));
    std::ranges::copy(choice.light, std::back_inserter(summary.light_options));
  }
  const auto state = [asked](StepOptions& step) {
    for (const Choice& choice : asked) choice.take(step);
  };
  return Heavier{state, summary};
}

}  // namespace

std::optional<Heavier> heavier_than(const Source& source, const Job& job, const Passes& passes) {
  if (!source.can_vary().step) return std::nullopt;
  HeavierChoiceBounds bounds;
  const Profile profile = worst_profile(source, job, [&](const Recording& run) { bounds.widen_for(run); });
  return find_heavier(source, job, passes, profile, bounds);
}

Profile estimate(const Source& source, const Job& job, const Passes& passes) {
  const bool has_choices = source.can_vary().step;
  HeavierChoiceBounds bounds;
  Profile profile = worst_profile(source, job, [&](const Recording& run) {
    if (has_choices) bounds.widen_for(run);
  });
  try {
    const auto heavier = has_choices ? find_heavier(source, job, passes, profile, bounds) : std::nullopt;
    if (heavier) profile.heavier = heavier->summary;
  } catch (const CannotTell& error) {
    profile.assumptions.push_back({.text = fmt::format("{}. {}", error.what(), error.next_step())});
  }
  if (!profile.grows_without_end() && !profile.serving) profile.cards_with_room = cards_with_room(profile);
  return profile;
}

}  // namespace memcast
