#include "analysis/findings/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "analysis/findings/rules.h"
#include "support/shares.h"

namespace memcast {
namespace {

constexpr Bytes kPercentOfTightJob = 10;

/// A job that has room hears of a cause only if it has that share of the peak, and that size. What is of no use to
/// the job is told sooner than what is only large.
struct Rule {
  Cause cause;
  Lead (*look)(const Evidence&);
  Bytes least_percent;
  Bytes least_bytes;
};

constexpr auto kRules = std::to_array<Rule>({
    {Cause::kEarlierModels, findings::earlier_models, 15, 128 * kMiB},
    {Cause::kException, findings::kept_by_exception, 5, 16 * kMiB},
    {Cause::kGarbage, findings::garbage, 5, 16 * kMiB},
    {Cause::kLoaded, findings::loaded_checkpoint, 5, 16 * kMiB},
    {Cause::kCopyOfWeights, findings::copy_of_weights, 10, 32 * kMiB},
    {Cause::kKeptResults, findings::kept_results, 10, 16 * kMiB},
    {Cause::kNoBackward, findings::graph_without_backward, 25, 64 * kMiB},
    {Cause::kKvCache, findings::kv_cache, 25, 256 * kMiB},
    {Cause::kUnusualBatch, findings::unusual_batch, 33, 128 * kMiB},
    {Cause::kAttention, findings::attention_scores, 25, 128 * kMiB},
    {Cause::kLogits, findings::logits, 33, 512 * kMiB},
    {Cause::kOptimizerTemporaries, findings::optimizer_temporaries, 15, 768 * kMiB},
    {Cause::kLargeResult, findings::large_result, 40, 512 * kMiB},
});

/// The same fix in a library's own terms, where its code has made the tensors.
struct Hint {
  Cause cause;
  std::string_view folder;
  std::string_view text;
};

constexpr auto kHints = std::to_array<Hint>({
    {Cause::kKeptResults, "transformers/trainer",
     "With Trainer, set eval_accumulation_steps, or give preprocess_logits_for_metrics."},
    {Cause::kKeptResults, "torchmetrics/", "A metric takes compute_on_cpu=True, and a curve takes thresholds."},
    {Cause::kKvCache, "transformers/generation", "generate takes num_beams and num_return_sequences."},
    {Cause::kAttention, "transformers/", R"(from_pretrained takes attn_implementation="sdpa".)"},
    {Cause::kAttention, "torch/nn/modules/activation", "MultiheadAttention does so with need_weights=False."},
    {Cause::kLargeResult, "torch/_functorch/", "vmap and jacrev take chunk_size."},
});

bool is_tight(const Profile& profile) {
  return !profile.fits() ||
         (profile.setup.usable_bytes > 0 && profile.peak.allocated > profile.setup.usable_bytes / 10 * 9);
}

bool is_worth_telling(const Rule& rule, Bytes bytes, const Profile& profile) {
  if (bytes == 0) return false;
  if (rule.cause == Cause::kKeptResults && profile.grows_without_end()) return true;
  const auto has_share = [&](Bytes percent) { return bytes >= profile.peak.allocated / 100 * percent; };
  if (is_tight(profile)) return has_share(std::min(rule.least_percent, kPercentOfTightJob));
  return has_share(rule.least_percent) && bytes >= rule.least_bytes;
}

void add_hint(Finding& finding, const Stacks& stacks, Stack stack) {
  for (const Hint& hint : kHints) {
    const auto is_within = [&](const Frame* frame) { return frame->file.starts_with(hint.folder); };
    if (hint.cause == finding.cause && std::ranges::any_of(stacks.frames_of(stack), is_within)) {
      finding.fix += fmt::format(" {}", hint.text);
      return;
    }
  }
}

/// Gives it its size and its lines. The line that keeps a tensor tells more than the one that made it.
Finding settle(Lead lead, Cause cause, const Recording& run) {
  Finding finding = std::move(lead.finding);
  finding.cause = cause;
  finding.bytes = bytes_of(lead.tensors);
  const auto of_keepers = [&](std::string Keeper::* part) {
    return foremost(
        lead.tensors, [&](const Alive& each) { return run.keeper_of(each.storage).value_or(Keeper()).*part; }, 1);
  };
  const auto lines_of = [](const Alive& each) { return each.tensor.source + ' ' + each.tensor.library_source; };
  const std::string lines = foremost(lead.tensors, lines_of, 1);
  const Alive& typical = **std::ranges::find(lead.tensors, lines, [&](const Alive* each) { return lines_of(*each); });
  if (cause <= Cause::kCopyOfWeights) finding.kept_by = of_keepers(&Keeper::name);
  if (cause == Cause::kException || cause == Cause::kKeptResults) finding.source = of_keepers(&Keeper::source);
  if (finding.source.empty())
    std::tie(finding.source, finding.library_source) = std::tie(typical.tensor.source, typical.tensor.library_source);
  add_hint(finding, run.stacks, run.maker_of(typical.storage).stack);
  for (Alive* each : lead.tensors) each->tensor.cause = cause;
  return finding;
}

/// For how many passes at least half of these bytes wait for backward. Only what modules make counts, since one line
/// between the calls may serve each layer of one pass. A pipeline has to keep its passes waiting.
std::size_t waiting_passes(const Evidence& evidence, const Suspects& tensors) {
  const Recording& run = evidence.run;
  if (!run.work.neighbours.empty()) return 0;
  std::map<std::size_t, std::pair<std::set<std::size_t>, Bytes>> by_site;
  for (const Alive* each : tensors) {
    if (each->tensor.category != Category::kActivations || !evidence.is_saved_for_backward(each->storage) ||
        !run.position_of(evidence.storage(each->storage).made_by).call)
      continue;
    auto& [turns, bytes] = by_site[evidence.site_of(each->storage)];
    turns.insert(evidence.lives.first_turn(each->storage));
    bytes += each->tensor.bytes;
  }
  std::map<std::size_t, Bytes, std::greater<>> by_passes;
  for (const auto& [site, waiting] : by_site) by_passes[waiting.first.size()] += waiting.second;
  const Bytes total = bytes_of(tensors);
  for (Bytes sum = 0; const auto& [passes, bytes] : by_passes) {
    sum += bytes;
    if (2 * sum >= total) return passes;
  }
  return 0;
}

/// The categories that are simply large, for a job that does not fit.
std::vector<Finding> large_categories(const Evidence& evidence, const Profile& profile) {
  constexpr Bytes kLeastShare = 5;
  constexpr std::size_t kFewestPasses = 4;  // A triplet loss has three.
  std::vector<Finding> found;
  for (std::size_t number = 0; number < BytesByCategory().size(); ++number) {
    const auto category = static_cast<Category>(number);
    Suspects tensors = evidence.select([&](const Alive& each) { return each.tensor.category == category; });
    std::string fix(remedy_for(category, profile.peak.place.phase));
    const Bytes bytes = bytes_of(tensors);
    if (fix.empty() || bytes <= profile.peak.allocated / kLeastShare) continue;
    fix.front() = static_cast<char>(std::toupper(fix.front()));
    const bool is_rest = std::ranges::any_of(
        evidence.all(), [&](const Alive& each) { return each.tensor.category == category && each.tensor.cause; });
    std::string text = fmt::format("The {}{}: {} of the peak.", is_rest ? "rest of the " : "",
                                   category == Category::kOptimizer ? "optimizer's state" : name_of(category),
                                   format_share(bytes, profile.peak.allocated));
    if (const std::size_t passes = waiting_passes(evidence, tensors); passes >= kFewestPasses) {
      text +=
          fmt::format(" They are those of {} passes through the model, and no backward pass has run between.", passes);
      fix = "Call backward after each pass, since gradients add up, or detach what one pass hands to the next";
    }
    found.push_back(settle({{.text = text, .fix = fix + '.'}, std::move(tensors)}, Cause::kCategory, evidence.run));
  }
  return found;
}

void sort_by_size(std::vector<Finding>& found) { std::ranges::stable_sort(found, std::greater(), &Finding::bytes); }

std::vector<Finding> find_causes(const Evidence& evidence, const Profile& profile,
                                 const std::optional<Finding>& unused) {
  std::vector<Finding> found;
  for (const Rule& rule : kRules) {
    Lead lead = rule.look(evidence);
    if (is_worth_telling(rule, bytes_of(lead.tensors), profile))
      found.push_back(settle(std::move(lead), rule.cause, evidence.run));
  }
  sort_by_size(found);
  // Unused memory mostly follows from another cause. It comes first only if the tensors alone would fit.
  const bool tensors_fit = findings::is_only_fragmented(profile);
  if (unused && tensors_fit) found.insert(found.begin(), *unused);
  found.resize(std::min(found.size(), kMostFindings));

  Bytes explained = 0;
  for (const Finding& finding : found) explained += finding.bytes;
  if (profile.out_of_memory && explained < profile.out_of_memory->short_by + (profile.peak.allocated / 100)) {
    std::vector<Finding> large = large_categories(evidence, profile);
    sort_by_size(large);
    if (!large.empty()) found.resize(std::min(found.size(), kMostFindings - 1));
    found.insert(found.end(), large.begin(), large.end());
  }
  if (unused && !tensors_fit) found.push_back(*unused);
  found.resize(std::min(found.size(), kMostFindings));
  return found;
}

}  // namespace

void explain_peak(Profile& profile, const Recording& run, const Replay& replay, std::vector<Alive> alive,
                  const findings::ExpandableNeed& expandable_need) {
  if (run.dataflow && !alive.empty()) {
    profile.findings = find_causes(Evidence(run, alive, replay.peak_event), profile,
                                   findings::unused_memory(run, replay, profile, expandable_need));
  }
  std::map<Stack, Stack> shared;
  for (auto& [storage, tensor] : alive) {
    const bool is_told = std::ranges::find(profile.findings, tensor.cause, &Finding::cause) != profile.findings.end();
    if (!is_told || tensor.cause == Cause::kCategory) tensor.cause.reset();
    const auto [stack, is_new] = shared.try_emplace(run.dataflow ? run.maker_of(storage).stack : Stack());
    if (is_new) stack->second = profile.stacks.share(run.stacks, stack->first);
    tensor.stack = stack->second;
    profile.alive_at_peak.push_back(std::move(tensor));
  }
}

std::string_view remedy_for(Category category, Phase phase_of_peak) {
  switch (category) {
    case Category::kActivations:
      if (phase_of_peak == Phase::kEvaluation) return "evaluate in smaller batches, and move what you keep to the CPU";
      return "checkpoint the repeated blocks, use autocast, or accumulate over smaller batches";
    case Category::kOptimizer:
      return "use an optimizer with less state, or train fewer parameters";
    case Category::kGradients:
      return "call zero_grad() straight after step(), or train fewer parameters";
    case Category::kParameters:
      return "keep frozen weights in half precision, and unused models on the CPU";
    case Category::kShards:
      return "shard over more cards, or offload to the CPU";
    case Category::kGathered:
      return "shard each block on its own, and reshard after forward";
    case Category::kBuckets:
      return "give DDP gradient_as_bucket_view=True, or let FSDP reduce in half precision";
    case Category::kKvCache:
      return "generate fewer texts at once, or shorter ones";
    case Category::kInputs:
      return "keep the data on the CPU, and move one batch at a time";
    case Category::kTemporaries:
      return phase_of_peak == Phase::kOptimizer ? "give the optimizer fused=True" : "use smaller batches";
    default:
      return "";
  }
}

}  // namespace memcast
