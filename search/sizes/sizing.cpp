#include "search/sizes/sizing.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "search/sizes/card_search.h"
#include "search/sizes/length_search.h"
#include "search/sizes/size_search.h"
#include "search/unstated.h"
#include "search/worst_case.h"
#include "support/activity.h"

namespace memcast {
namespace {

class Sizer {
 public:
  /// A search tries the heavier choices once, at its answer. A sweep tries them at each size.
  Sizer(const Source& source, Job job, bool is_sweep) : source_(source), job_(std::move(job)), is_sweep_(is_sweep) {}

  /// Binding names the first dimension without a value, before anything runs.
  [[nodiscard]] std::optional<std::string> unknown_dimension() const {
    if (!source_.can_vary().sizes) return std::nullopt;
    try {
      (void)worst_profile(source_, job_);
    } catch (const UnknownDimension& unknown) {
      return unknown.name();
    }
    return std::nullopt;
  }

  Trial try_size(const std::string& dimension, std::int64_t size) {
    const Activity activity(fmt::format("Trying {} = {}", dimension, size));
    job_.inputs.dimensions[dimension] = size;
    try {
      Profile profile =
          is_sweep_ || source_.counts_cards(job_, dimension) ? estimate(source_, job_) : worst_profile(source_, job_);
      Trial trial{size,
                  surely_fits(profile),
                  profile.peak,
                  profile.setup.usable_bytes,
                  profile.malloc_retries,
                  profile.confidence()};
      trial.heavier = profile.heavier;
      trial.serving = profile.serving;
      torch_ = profile.setup.torch;
      model_data_ = std::ranges::max(profile.curve, {}, &CurvePoint::model).model;
      if (!shown_ ||
          (trial.fits && (!surely_fits(*shown_) || (size > shown_size_) != source_.counts_cards(job_, dimension)))) {
        shown_ = std::move(profile);
        shown_size_ = size;
      }
      return trial;
    } catch (const UnknownDimension& second) {
      throw BadInput(fmt::format("{} is the dimension that is varied, and {} has no value", dimension, second.name()),
                     fmt::format("Give it one: --dimension {}=SIZE", second.name()));
    } catch (const BadInput& error) {
      if (!first_rejection_) first_rejection_ = error;
      return {.size = size, .rejection = error.what()};
    }
  }

  /// For the size that was tried last. Kernels differ between cards, so each gets its own estimate.
  std::vector<std::string> cards_that_fit() {
    std::vector<std::string> keys;
    Job job = job_;
    job.usable_memory.reset();
    for (const Card& card : usual_cards()) {
      // A script has its own build of PyTorch, which tells for itself.
      if (source_.can_vary().step && !is_driven(card, torch_))
        skip(card, fmt::format("PyTorch {} has no kernels for it", torch_));
      if (skipped_.contains(card.key) || model_data_ >= card.total) continue;
      const Activity activity("Trying " + card.key);
      job.card = card;
      try {
        // A script may pick its dtype by the card, so only that run tells.
        const Profile profile = estimate(source_, job);
        if (!has_dtypes_for(card, profile)) skip(card, "it has no bfloat16");
        if (has_dtypes_for(card, profile) && surely_fits(profile)) keys.push_back(card.key);
      } catch (const BadInput&) {
        continue;  // That card has no kernel for it.
      } catch (const OverLimit&) {
        throw;
      } catch (const CannotTell& error) {
        skip(card, error.what());
      }
    }
    return keys;
  }

  [[nodiscard]] const std::map<std::string, std::string>& skipped_cards() const { return skipped_; }

  /// Throws the model's error if it took none of the sizes.
  Profile take_profile() {
    if (!shown_) throw first_rejection_.value_or(BadInput("no size was given", "Write it as --sweep B=1,2,4,8."));
    return std::move(*shown_);
  }

 private:
  [[nodiscard]] bool surely_fits(const Profile& profile) const {
    const auto& serving = profile.serving;
    return profile.fits() && !profile.heavier && (!serving || serving->kv_tokens >= job_.requests * serving->length);
  }

  void skip(const Card& card, const std::string& reason) { skipped_.emplace(card.key, reason); }

  const Source& source_;
  Job job_;
  bool is_sweep_;
  Bytes model_data_ = 0;
  std::string torch_;
  std::optional<Profile> shown_;
  std::int64_t shown_size_ = 0;
  std::optional<BadInput> first_rejection_;
  std::map<std::string, std::string> skipped_;
};

FitReport search(const Source& source, const Job& job, std::int64_t unit) {
  FitReport report{.headroom = job.headroom, .requests = job.requests};
  Sizer sizer(source, job, false);
  const std::optional<std::string> dimension = sizer.unknown_dimension();
  if (!dimension) {
    throw BadInput("no shape has a dimension to search",
                   "Write a name in place of the size to search: --input-shape Bx1024");
  }
  report.dimension = *dimension;
  const auto try_size = [&](std::int64_t size) { return sizer.try_size(*dimension, size); };
  if (source.counts_cards(job, *dimension)) {
    report.counts_cards = true;
    for (const auto& [count, trial] : search_cards(try_size, unit)) {
      report.trials.push_back(trial);
      if (trial.fits && !report.fewest_cards) report.fewest_cards = count;
    }
    report.profile = sizer.take_profile();
    return report;
  }
  const Trial first = try_size(job.requests > 1 ? kFirstLength : unit);
  const auto try_again = [&](std::int64_t size) { return size == first.size ? Trial(first) : try_size(size); };
  const SizeSearch search = first.serving || job.requests > 1 ? search_lengths(try_size, first, job.requests, unit)
                                                              : search_sizes(try_again, unit);
  report.profile = sizer.take_profile();
  if (search.trials.rbegin()->second.fits && !report.profile.serving) {
    throw BadInput(fmt::format("memory does not grow with {}", *dimension),
                   "Name a dimension that the model's tensors have.");
  }
  report.largest = search.largest;
  report.nothing_larger_fits = search.nothing_larger_fits;
  for (const auto& [size, trial] : search.trials) report.trials.push_back(trial);
  return report;
}

}  // namespace

FitReport fit(const Source& source, Job job, std::int64_t unit) {
  FitReport report = search(source, job, unit);
  if (job.requests > 1 && !report.profile.serving)
    throw BadInput("--requests is for a server, and the job starts none", "Give a command that starts vLLM.");
  const std::int64_t largest_with_defaults = report.largest.value_or(0);
  while (report.largest) {
    const std::int64_t size = job.inputs.dimensions[report.dimension] = *report.largest;
    const std::optional<Heavier> heavier = heavier_than(source, job, &Profile::fits);
    if (!heavier) break;
    Job stated = job;
    stated.inputs.dimensions.erase(report.dimension);
    heavier->state(stated.step);
    FitReport safer = search(source, stated, unit);
    // Fragmentation may let a larger size through. The answer is one at which every choice fits.
    const auto below = std::ranges::find_if(safer.trials.rbegin(), safer.trials.rend(),
                                            [&](const Trial& trial) { return trial.fits && trial.size < size; });
    if (safer.largest >= size) safer.largest = below != safer.trials.rend() ? std::optional(below->size) : std::nullopt;
    report = std::move(safer);
    report.heavier = heavier->summary;
    report.largest_with_defaults = largest_with_defaults;
  }
  return report;
}

FitReport sweep(const Source& source, Job job, const std::string& dimension, std::span<const std::int64_t> sizes) {
  FitReport report{.dimension = dimension, .headroom = job.headroom, .requests = job.requests, .is_sweep = true};
  job.inputs.dimensions.erase(dimension);
  Sizer sizer(source, std::move(job), true);
  if (source.can_vary().step && !sizer.unknown_dimension()) {
    throw BadInput(fmt::format("no shape has the dimension {}", dimension),
                   fmt::format("Put it in one: --input-shape {}x1024", dimension));
  }
  for (const std::int64_t size : std::set(sizes.begin(), sizes.end())) {
    Trial& trial = report.trials.emplace_back(sizer.try_size(dimension, size));
    if (trial.rejection.empty()) trial.cards = sizer.cards_that_fit();
    if (trial.fits) report.largest = size;
  }
  report.skipped_cards = sizer.skipped_cards();
  report.profile = sizer.take_profile();
  return report;
}

}  // namespace memcast
