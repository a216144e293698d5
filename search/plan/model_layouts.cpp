#include "search/plan/model_layouts.h"

#include <fmt/format.h>

#include <numeric>

#include "support/errors.h"

namespace memcast {
namespace {

constexpr std::int64_t kMostContextCards = 16;
constexpr std::int64_t kFewestTokensOfCard = 512;
constexpr double kTie = 1.01;

struct Layout {
  std::int64_t tensor = 1;
  std::int64_t context = 1;
  bool checkpoints = false;
  std::int64_t shards = 1;  ///< With the cards that split a sequence.
  std::int64_t replicas = 1;
  std::int64_t micro_batch = 1;
  std::int64_t accumulate = 1;

  /// The cards that share one sequence.
  [[nodiscard]] std::int64_t degree() const { return tensor * context; }

  [[nodiscard]] bool checkpoints_no_more_than(const Layout& other) const { return !checkpoints || other.checkpoints; }

  /// The layouts of a family do the same arithmetic. The first takes least memory, and the others send less.
  [[nodiscard]] auto family() const { return std::tuple(tensor, context, checkpoints); }
  [[nodiscard]] bool is_first_of_family() const { return replicas == 1 && micro_batch == 1; }
};

double ratio(std::int64_t one, std::int64_t other) { return static_cast<double>(one) / static_cast<double>(other); }

/// What a run shows another layout's tensors to take at least. The weights and their state divide among the cards that
/// shard them, and the activations at best among those that share a sequence.
double least_bytes(const Layout& layout, const Layout& run, const Profile& profile) {
  double bytes = 0;
  for (const auto& [category, size] : peak_by_category(profile)) {
    double factor = 0;
    if (category == Category::kShards || category == Category::kOptimizer)
      factor = ratio(run.shards, layout.shards) * std::min(ratio(run.tensor, layout.tensor), 1.0);
    if (category == Category::kActivations && (run.checkpoints || !layout.checkpoints)) {
      factor = ratio(layout.micro_batch, run.micro_batch) * ratio(run.context, layout.context) *
               std::min(ratio(run.tensor, layout.tensor), 1.0);
    }
    bytes += factor * static_cast<double>(size);
  }
  return bytes;
}

class Pruner {
 public:
  Pruner(const std::vector<Layout>& layouts, const Results& results, std::int64_t cards_of_machine)
      : cards_of_machine_(cards_of_machine) {
    for (const auto& [number, result] : results) runs_.push_back({layouts[number], result});
    for (const Run& run : runs_) {
      if (run.result.fits && (best_ == nullptr || run.result.bound.seconds() < best_->result.bound.seconds()))
        best_ = &run;
    }
  }

  [[nodiscard]] std::string reason_to_skip(const Layout& layout) const {
    if (any([&](const Run& run) { return proves_too_large(run, layout); }))
      return "a layout that was run shows them to be too large";
    if (any([&](const Run& run) {
          return !run.result.profile && !run.result.cannot_tell && is_refused_too(run.layout, layout);
        }))
      return "the model has refused that parallelism";
    if (best_ != nullptr &&
        least_seconds(layout) * (layout.is_first_of_family() ? kTie : 1 / kTie) > best_->result.bound.seconds())
      return "they have at least the work of one that fits";
    if (any([&](const Run& run) {
          return run.result.fits && run.layout.checkpoints_no_more_than(layout) &&
                 2 * run.layout.degree() < layout.degree();
        }))
      return "they split a sequence over far more cards than it needs";
    return layout.is_first_of_family() ? "" : reason_not_to_refine(layout);
  }

 private:
  struct Run {
    const Layout& layout;
    const PlannedLayout& result;
  };

  [[nodiscard]] bool any(const auto& test) const { return std::ranges::any_of(runs_, test); }

  static bool is_refused_too(const Layout& refused, const Layout& layout) {
    return refused.is_first_of_family() && layout.tensor % refused.tensor == 0 &&
           layout.context % refused.context == 0 && (refused.degree() > 1 || refused.checkpoints_no_more_than(layout));
  }

  static bool proves_too_large(const Run& run, const Layout& layout) {
    if (!run.result.profile) return false;
    const bool is_no_smaller = layout.family() == run.layout.family() && layout.micro_batch >= run.layout.micro_batch &&
                               layout.shards <= run.layout.shards;
    return (is_no_smaller && !run.result.fits) || least_bytes(layout, run.layout, *run.result.profile) >
                                                      static_cast<double>(run.result.profile->setup.usable_bytes);
  }

  /// Checkpoints only add arithmetic, and each doubling of tensor parallelism only adds to what it waits for.
  [[nodiscard]] double least_seconds(const Layout& layout) const {
    double seconds = 0;
    for (const auto& [run, result] : runs_) {
      if (run.checkpoints_no_more_than(layout) && run.tensor <= layout.tensor && run.context <= layout.context)
        seconds = std::max(seconds, result.bound.arithmetic + result.bound.awaited);
      // Each micro-batch gathers the weights within the machine, however many replicas there are.
      if (run.family() == layout.family() && layout.shards * layout.tensor >= cards_of_machine_ &&
          run.replicas <= layout.replicas)
        seconds = std::max(seconds, result.bound.within_machine * ratio(run.micro_batch, layout.micro_batch));
    }
    return seconds;
  }

  /// Where sending is not the limit, only the best family is worth it, with replicas only as whole machines.
  [[nodiscard]] std::string reason_not_to_refine(const Layout& layout) const {
    const auto is_kin = [&](const Run& run) { return run.result.fits && run.layout.family() == layout.family(); };
    const auto first =
        std::ranges::find_if(runs_, [&](const Run& run) { return is_kin(run) && run.layout.is_first_of_family(); });
    const bool is_outdone = any([&](const Run& run) {
      const bool is_as_fast =
          !run.result.bound.is_set_by_links() && first != runs_.end() && first->result.bound.is_set_by_links();
      return is_kin(run) &&
             (is_as_fast || (run.layout.micro_batch >= layout.micro_batch && run.layout.replicas >= layout.replicas));
    });
    const bool is_usual = layout.replicas == 1 || layout.shards * layout.tensor == cards_of_machine_;
    const bool is_worth_it =
        first != runs_.end() && !is_outdone &&
        (first->result.bound.is_set_by_links() || (is_usual && best_ != nullptr && is_kin(*best_)));
    return is_worth_it ? "" : "they would only change the micro-batch or the replicas of one that is no better for it";
  }

  std::vector<Run> runs_;
  const Run* best_ = nullptr;
  std::int64_t cards_of_machine_;
};

std::vector<std::int64_t> divisors_of(std::int64_t number) {
  std::vector<std::int64_t> divisors;
  for (std::int64_t each = 1; each <= number; ++each) {
    if (number % each == 0) divisors.push_back(each);
  }
  return divisors;
}

void add_family(std::vector<Layout>& layouts, Layout first, std::int64_t cards, std::int64_t rows) {
  const std::int64_t streams = cards / first.degree();  // Of data.
  if (rows % streams != 0) return;
  for (const std::int64_t replicas : divisors_of(streams)) {
    for (const std::int64_t micro_batch : divisors_of(rows / streams)) {
      layouts.push_back({first.tensor, first.context, first.checkpoints, cards / first.tensor / replicas, replicas,
                         micro_batch, rows / streams / micro_batch});
    }
  }
}

std::vector<Layout> list_layouts(const Job& job, std::int64_t cards, std::int64_t rows, std::int64_t tokens) {
  std::vector<Layout> layouts;
  for (const std::int64_t tensor : divisors_of(std::gcd<std::int64_t>(cards, job.hub.cards_per_machine))) {
    for (const std::int64_t context : divisors_of(std::gcd(cards / tensor, kMostContextCards))) {
      // Each card takes a part from either end of a sequence.
      if (context > 1 && (tokens % (2 * context) != 0 || tokens / context < kFewestTokensOfCard)) continue;
      for (const bool checkpoints : {true, false}) add_family(layouts, {tensor, context, checkpoints}, cards, rows);
    }
  }
  // The very first is the likeliest to fit. Later ones come so that each result rules out most others.
  const std::int64_t least_degree = layouts.empty() ? 1 : std::ranges::min(layouts, {}, &Layout::degree).degree();
  std::ranges::stable_sort(layouts, {}, [&](const Layout& each) {
    return std::tuple(!each.is_first_of_family(), each.degree(), each.checkpoints == (each.degree() > least_degree),
                      each.tensor, -each.micro_batch, -each.replicas);
  });
  return layouts;
}

Candidate candidate_of(const Layout& layout, Job job, std::int64_t tokens) {
  job.inputs.shapes = {fmt::format("{}x{}", layout.micro_batch, tokens)};
  job.step.accumulate = static_cast<int>(layout.accumulate);
  job.hub.gradient_checkpointing = layout.checkpoints;
  job.hub.tensor_parallel = static_cast<int>(layout.tensor);
  job.hub.context_parallel = static_cast<int>(layout.context);
  job.hub.replicas = static_cast<int>(layout.replicas);
  if (layout.shards * layout.replicas * layout.tensor > 1) job.hub.fsdp = std::to_string(layout.shards);
  return {{{"fsdp", std::to_string(layout.shards)},
           {"replicas", std::to_string(layout.replicas)},
           {"tensor", std::to_string(layout.tensor)},
           {"context", std::to_string(layout.context)},
           {"batch", std::to_string(layout.micro_batch)},
           {"accumulate", std::to_string(layout.accumulate)},
           {"checkpointing", layout.checkpoints ? "on" : "off"}},
          std::move(job)};
}

}  // namespace

Candidates layouts_of_model(const Job& job, std::int64_t cards, std::int64_t rows, std::int64_t tokens) {
  const std::vector<Layout> layouts = list_layouts(job, cards, rows, tokens);
  if (layouts.empty()) {
    throw BadInput(fmt::format("{} cards cannot share a global batch of {} rows evenly", cards, rows),
                   "Give a batch that is a multiple of the number of cards.");
  }
  Candidates candidates{.take_same_data = true};
  for (const Layout& layout : layouts) candidates.all.push_back(candidate_of(layout, job, tokens));
  candidates.reason_to_skip = [layouts, machine = job.hub.cards_per_machine](std::size_t number,
                                                                             const Results& results) {
    return Pruner(layouts, results, machine).reason_to_skip(layouts[number]);
  };
  return candidates;
}

}  // namespace memcast
