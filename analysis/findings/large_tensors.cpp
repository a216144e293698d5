#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "analysis/findings/rules.h"
#include "support/text.h"

namespace memcast::findings {
namespace {

/// `linear of head`.
std::string maker_and_module(const Evidence& evidence, std::size_t id) {
  const auto module = evidence.run.place_of(evidence.storage(id).made_by).module;
  const std::string& name = evidence.run.maker_of(id).label();
  return (name.empty() ? "an operator" : name) + (module && !module->empty() ? " of " + *module : "");
}

std::int64_t last_size(const TensorShape& shape, std::size_t from_end = 0) {
  return shape.sizes.size() > from_end ? shape.sizes[shape.sizes.size() - 1 - from_end] : 0;
}

/// With as many elements as one of them, and the same last dimension.
Suspects select_like(const Evidence& evidence, const std::vector<std::size_t>& patterns) {
  return evidence.select_working([&](std::size_t id) {
    return std::ranges::any_of(patterns, [&](std::size_t pattern) {
      return evidence.are_of_one_size(id, pattern) &&
             last_size(evidence.storage(id).shape) == last_size(evidence.storage(pattern).shape);
    });
  });
}

/// One storage of each size among those that pass the test, the largest first.
std::vector<std::size_t> find_patterns(const Evidence& evidence, const std::function<bool(std::size_t)>& test) {
  std::map<Bytes, std::size_t, std::greater<>> by_size;
  const std::size_t turn = evidence.lives.turn_at(evidence.peak_event);
  for (std::size_t id = 0; id < evidence.run.labels.size() && evidence.lives.first_turn(id) <= turn; ++id) {
    if (evidence.lives.first_turn(id) + 2 >= turn && test(id)) by_size[evidence.storage(id).bytes] = id;
  }
  std::vector<std::size_t> patterns;
  patterns.reserve(by_size.size());
  for (const auto& [bytes, id] : by_size) patterns.push_back(id);
  return patterns;
}

bool is_largest_of_its_operator(const Evidence& evidence, std::size_t id) {
  const std::vector<Storage>& storages = evidence.run.flow().storages();
  const auto siblings = std::ranges::equal_range(storages, storages[id].made_by, {}, &Storage::made_by);
  return std::ranges::max(siblings, {}, &Storage::bytes).bytes == storages[id].bytes;
}

bool is_loss_over_classes(std::string_view name) {
  return contains(name, "cross_entropy_loss") || name == "cross_entropy" || contains(name, "log_softmax") ||
         contains(name, "logsumexp");
}

/// How many rows each table of embeddings has.
std::set<std::int64_t> vocabularies(const Evidence& evidence) {
  std::set<std::int64_t> sizes;
  for (std::size_t site = 0; site < evidence.site_count(); ++site) {
    const Vertex maker = evidence.storage(evidence.storages_of(site).front()).made_by;
    const std::vector<std::size_t> inputs = evidence.run.flow().inputs(maker);
    if (evidence.run.flow().graph()[maker].name == "embedding" && !inputs.empty())
      sizes.insert(last_size(evidence.storage(inputs.front()).shape, 1));
  }
  return sizes;
}

/// Of the largest storages that a site made in each turn, the middle one. Nothing for a site of few turns, or if the
/// given turn is its first, which may set something up.
std::optional<std::size_t> usual_storage(const Evidence& evidence, std::size_t site, std::size_t turn) {
  constexpr std::size_t kFewestTurns = 4;
  const auto bytes_of = [&](std::size_t id) { return evidence.storage(id).bytes; };
  std::map<std::size_t, std::size_t> largest;
  for (const std::size_t id : evidence.storages_of(site)) {
    std::size_t& known = largest.try_emplace(evidence.lives.first_turn(id), id).first->second;
    if (bytes_of(id) > bytes_of(known)) known = id;
  }
  if (largest.size() < kFewestTurns || largest.begin()->first == turn) return std::nullopt;
  std::vector<std::size_t> ids;
  ids.reserve(largest.size());
  for (const auto& [each, id] : largest) ids.push_back(id);
  std::ranges::sort(ids, {}, bytes_of);
  return ids[(ids.size() - 1) / 2];
}

/// The first storage of that size on the way to this one.
std::size_t origin_of(const Evidence& evidence, std::size_t id) {
  for (;;) {
    const std::vector<std::size_t> inputs = evidence.run.flow().inputs(evidence.storage(id).made_by);
    const auto earlier = std::ranges::find_if(
        inputs, [&](std::size_t input) { return input < id && evidence.are_of_one_size(input, id); });
    if (earlier == inputs.end()) return id;
    id = *earlier;
  }
}

}  // namespace

Lead attention_scores(const Evidence& evidence) {
  const Recording& run = evidence.run;
  const auto is_math = [&](std::size_t id) { return run.math_attention.contains(evidence.storage(id).made_by); };
  const std::vector<std::size_t> patterns = find_patterns(evidence, [&](std::size_t id) {
    if (is_math(id)) return is_largest_of_its_operator(evidence, id);
    const TensorShape& shape = evidence.storage(id).shape;
    return run.maker_of(id).name == "softmax" && shape.sizes.size() >= 3 && last_size(shape) == last_size(shape, 1);
  });
  Suspects tensors = select_like(evidence, patterns);
  if (tensors.empty()) return {};
  const std::size_t shown = *std::ranges::find_if(
      patterns, [&](std::size_t id) { return evidence.are_of_one_size(id, tensors.front()->storage); });
  const std::string scores =
      fmt::format("writes out every score: {} of {}", count_of(tensors.size(), "tensor"), evidence.describe(shown));
  if (!is_math(shown)) {
    return {{.text = fmt::format("Attention is computed step by step, which {}.", scores),
             .fix = "Use scaled_dot_product_attention, whose fused kernels keep no scores."},
            std::move(tensors)};
  }
  const std::string& why = run.math_attention.at(evidence.storage(shown).made_by);
  return {{.text = fmt::format("Attention fell back to the math kernel, which {}.", scores),
           .fix = why.empty() ? "Run it under sdpa_kernel(SDPBackend.EFFICIENT_ATTENTION), and PyTorch says what "
                                "keeps it from a fused kernel."
                              : fmt::format("Let a fused kernel take it: {}.", why)},
          std::move(tensors)};
}

Lead logits(const Evidence& evidence) {
  constexpr std::int64_t kFewestClasses = 8192;
  const Recording& run = evidence.run;
  const std::set<std::int64_t> words = vocabularies(evidence);
  const std::vector<std::size_t> patterns = find_patterns(evidence, [&](std::size_t id) {
    const TensorShape& shape = evidence.storage(id).shape;
    const bool is_of_loss = is_loss_over_classes(run.maker_of(id).name);
    if (shape.dtype.empty()) return is_of_loss && is_largest_of_its_operator(evidence, id);
    const bool is_of_words = !run.labels[id].role && words.contains(last_size(shape)) &&
                             run.maker_of(id).autograd_node.empty() &&
                             run.position_of(evidence.storage(id).made_by).call;
    return shape.sizes.size() >= 2 && last_size(shape) >= kFewestClasses && (is_of_loss || is_of_words);
  });
  Suspects tensors = select_like(evidence, patterns);
  if (tensors.empty()) return {};
  const TensorShape& shape = evidence.storage(tensors.front()->storage).shape;
  const std::string size =
      shape.dtype.empty()
          ? "up to " + evidence.describe(tensors.front()->storage)
          : fmt::format("{} tokens by a vocabulary of {}",
                        shape.elements() / std::max<std::int64_t>(last_size(shape), 1), last_size(shape));
  const bool trains = evidence.position_at_peak().phase != Phase::kEvaluation && run.job.step.mode != Mode::kInference;
  return {{.text = fmt::format("The logits{}: {} of {}.", trains ? ", and what the loss makes of them" : "",
                               count_of(tensors.size(), "tensor"), size),
           .fix = trains ? "Compute the last layer and the loss for a few tokens at a time, or use a smaller batch. "
                           "Checkpointing the blocks does not shrink them."
                         : "Compute logits only for the tokens that you need, or use a smaller batch."},
          std::move(tensors)};
}

Lead unusual_batch(const Evidence& evidence) {
  constexpr Bytes kLeastFactor = 3;
  // A prompt is always larger than the tokens that follow it.
  if (std::ranges::any_of(evidence.all(), [](const Alive& each) { return each.tensor.category == Category::kKvCache; }))
    return {};
  std::map<std::size_t, std::optional<std::size_t>> usual;  // By site.
  Suspects tensors = evidence.select_working([&](std::size_t id) {
    const auto [known, is_new] = usual.try_emplace(evidence.site_of(id));
    if (is_new) known->second = usual_storage(evidence, known->first, evidence.lives.first_turn(id));
    return known->second && evidence.storage(id).bytes / kLeastFactor >= evidence.storage(*known->second).bytes;
  });
  if (tensors.empty()) return {};
  const auto contrast = [&](const Alive* each) {
    return fmt::format("{}, where {} is usual", evidence.describe(each->storage),
                       evidence.describe(usual.at(evidence.site_of(each->storage)).value_or(0)));
  };
  const int step = evidence.position_at_peak().step;
  std::string text = fmt::format("One batch{} is far larger than the others: {} makes {}.",
                                 step > 1 ? fmt::format(", that of step {},", step) : "",
                                 maker_and_module(evidence, tensors.front()->storage), contrast(tensors.front()));
  const auto input =
      std::ranges::find(tensors, Category::kInputs, [](const Alive* each) { return each->tensor.category; });
  if (input != tensors.end() && input != tensors.begin())
    text += fmt::format(" It has an input of {}.", contrast(*input));
  return {{.text = text, .fix = "Limit the size of a sample, or let such a batch have fewer of them."},
          std::move(tensors)};
}

Lead large_result(const Evidence& evidence) {
  constexpr std::int64_t kLeastFactor = 8;
  constexpr std::size_t kMostTensors = 8;  // More are the activations of many layers.
  const Suspects all = evidence.select_working([&](std::size_t id) { return !evidence.run.labels[id].role; });
  if (all.empty()) return {};
  Suspects tensors =
      evidence.select_working([&](std::size_t id) { return evidence.are_of_one_size(id, all.front()->storage); });
  const std::size_t origin = origin_of(evidence, std::ranges::min(tensors, {}, &Alive::storage)->storage);
  const Operation& maker = evidence.run.maker_of(origin);
  const auto elements_of = [&](std::size_t id) { return evidence.storage(id).shape.elements(); };
  const std::vector<std::size_t> inputs = evidence.run.flow().inputs(evidence.storage(origin).made_by);
  const auto input = std::ranges::max_element(inputs, {}, elements_of);
  const bool is_blown_up = input == inputs.end() || elements_of(*input) <= elements_of(origin) / kLeastFactor;
  // The first layer of any network widens three colours, or a token's number.
  const bool is_usual = maker.name.starts_with("conv") || maker.name == "embedding";
  if (tensors.size() > kMostTensors || !is_blown_up || is_usual) return {};
  return {{.text = fmt::format(
               "One result is far larger than the rest: {} makes {}{}.{}", maker_and_module(evidence, origin),
               evidence.describe(origin), input == inputs.end() ? "" : " from " + evidence.describe(*input),
               tensors.size() > 1 ? fmt::format(" {} tensors of that size are alive.", tensors.size()) : ""),
           .fix = "Make it narrower, or compute it for a part of the rows at a time.",
           .source = evidence.run.stacks.line_of(maker.stack),
           .library_source = evidence.run.stacks.library_line_of(maker.stack)},
          std::move(tensors)};
}

}  // namespace memcast::findings
