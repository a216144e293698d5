// The figures of whole models are in tests/programs/step/test_setups.py.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <algorithm>

#include "report/render.h"
#include "tests/helpers/command_line.h"
#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

constexpr Bytes kTensor = 4 * kMiB;  // 1024x1024 floats.

/// Each block keeps its three results for backward. The input is 4 MiB, and so is each of them.
Scripted two_blocks() {
  const auto block = [](const char* name) {
    return Scripted{.name = name,
                    .type = "Block",
                    .children = {function("grow", "x.exp().exp()"), function("fold", "x.exp() + 1")},
                    .forward = "(self, x): return self.fold.forward(self.grow.forward(x))"};
  };
  return {.parameters = {{"shift", {1}}},
          .children = {block("first"), block("second")},
          .forward = "(self, x): return self.second.forward(self.first.forward(x + self.shift))"};
}

Scripted two_layers() {
  return {.children = {linear("body", 256, 256), linear("head", 256, 128)},
          .forward = "(self, x): return self.head.forward(self.body.forward(x))"};
}

Profile profile_of(const Scripted& model, Words options) {
  options.insert(options.end(), {"--json", "-"});
  const Outcome outcome = run_on("estimate", save(model), options);
  REQUIRE(outcome.err.empty());
  return parse_profile(outcome.out, "the output");
}

/// What a phase leaves allocated, beyond what the one before it did.
Bytes rise_in(const Profile& profile, std::size_t phase) {
  return profile.phases.at(phase).end_allocated - profile.phases.at(phase - 1).end_allocated;
}

TEST_CASE("a checkpointed call keeps its input in place of what it saves") {
  const Words job{"--input-shape", "1024x1024", "--optimizer", "none"};
  Words checkpointed = job;
  checkpointed.insert(checkpointed.end(), {"--checkpoint", "first"});
  CHECK(rise_in(profile_of(two_blocks(), job), 1) == ((3 + 3 + 1) * kTensor) + 512);  // With the output and the loss.
  CHECK(rise_in(profile_of(two_blocks(), checkpointed), 1) == ((1 + 3 + 1) * kTensor) + 512);
}

TEST_CASE("the curve shows each recomputation inside the backward that needs it") {
  const Profile profile =
      profile_of(two_blocks(), {"--input-shape", "1024x1024", "--steps", "1", "--checkpoint", "s*"});
  std::vector<std::string> points;
  for (const CurvePoint& point : profile.curve) {
    if (point.place.phase != Phase::kForward && point.place.module.value_or("").starts_with("second")) {
      points.push_back(describe(point).substr(8));
    }
  }
  CHECK(points == Words{"before backward of second.fold", "before recompute of second.grow",
                        "after recompute of second.grow", "before recompute of second.fold",
                        "after recompute of second.fold", "after backward of second.fold",
                        "before backward of second.grow", "after backward of second.grow"});
  CHECK(profile.phases.size() == 4);
  CHECK(std::ranges::count(profile.modules, "second.grow", &ModuleFigures::module) == 1);
}

TEST_CASE("a module that changes its input in place cannot be checkpointed") {
  const Scripted model{.children = {linear("layer", 8, 8), function("act", "x.relu_()")},
                       .forward = "(self, x): return self.act.forward(self.layer.forward(x))"};
  check_refusal(run_on("estimate", save(model), {"--input-shape", "8x8", "--checkpoint", "act"}), 2,
                "changed in place");
}

TEST_CASE("only the parameters that are trained get gradients and state") {
  const auto [flag, pattern, trained] = GENERATE(table<std::string, std::string, Bytes>({
      {"--freeze", "body", (128 * 1024) + 512},
      {"--freeze", "*.weight", 1024 + 512},
      {"--train-only", "b?dy", (256 * 1024) + 1024},
      {"--train-only", "body.bias, head.weight", 1024 + (128 * 1024)},
  }));
  const Profile profile = profile_of(two_layers(), {"--input-shape", "8x256", flag, pattern});
  CHECK(rise_in(profile, 3) == (2 - 1) * trained);  // Adam's two moments come, and the gradients go.
}

TEST_CASE("an optimizer inside backward leaves its state and no gradient") {
  const Profile profile = profile_of(two_layers(), {"--input-shape", "8x256", "--optimizer-in-backward"});
  constexpr Bytes kWeights = ((256 + 128) * 1024) + 1024 + 512;
  CHECK(profile.curve.back().model == 3 * kWeights);
  CHECK(std::ranges::max(profile.curve, {}, &CurvePoint::model).model == 3 * kWeights);
}

TEST_CASE("each micro-batch has its own phases and points, and the modules are those of the last") {
  const Profile profile = profile_of(two_layers(), {"--input-shape", "8x256", "--accumulate", "3", "--steps", "1"});
  std::vector<int> micro_batches;
  micro_batches.reserve(profile.phases.size());
  for (const PhaseFigures& phase : profile.phases) micro_batches.push_back(phase.micro_batch);
  CHECK(micro_batches == std::vector{0, 0, 0, 1, 1, 2, 2, 2});
  CHECK(std::ranges::count(profile.curve, 1, [](const CurvePoint& point) { return point.place.micro_batch; }) == 10);
  CHECK(profile.modules.size() == 2);
}

TEST_CASE("the eager runtime keeps a call's argument until it returns") {
  const Scripted model{.children = {function("outer", "x.exp().exp()")},
                       .forward = "(self, x): return self.outer.forward(x.exp())"};
  const auto peak = [&](const char* runtime) {
    return profile_of(model, {"--input-shape", "1024x1024", "--mode", "inference", "--runtime", runtime})
        .peak.allocated;
  };
  CHECK(peak("script") == 3 * kTensor);  // The input, and each result beside the one before.
  CHECK(peak("eager") == 4 * kTensor);
}

TEST_CASE("an allocator setting that is not modelled is named, and makes the estimate approximate") {
  const Profile profile = profile_of(two_layers(), {"--input-shape", "8x256", "--allocator",
                                                    "max_split_size_mb:64, garbage_collection_threshold:0.6"});
  CHECK(profile.confidence() == Confidence::kApproximate);
  REQUIRE(profile.assumptions.size() == 1);
  CHECK_THAT(profile.assumptions[0].text, ContainsSubstring("garbage_collection_threshold"));
}

TEST_CASE("a set-up that cannot be is refused with its cause") {
  auto [options, cause] = GENERATE(table<Words, std::string>({
      {{"--checkpoint", "boddy"}, "--checkpoint 'boddy' matches nothing"},
      {{"--freeze", "body.weights"}, "Did you mean body.weight?"},
      {{"--train-only", ""}, "matches nothing"},
      {{"--freeze", "*"}, "no parameter to train"},
      {{"--optimizer", "adam-fussed"}, "Did you mean adam-fused?"},
      {{"--optimizer-in-backward", "--accumulate", "2"}, "--accumulate needs the gradients"},
      {{"--optimizer-in-backward", "--clip-gradients"}, "--clip-gradients needs the gradients"},
      {{"--accumulate", "0"}, "--accumulate"},
      {{"--allocator", "expandable_segments"}, "is not an allocator setting"},
      {{"--allocator", "expandable_segments:true"}, "True or False"},
      {{"--allocator", "max_split_size_mb:8"}, "from 20 on"},
      {{"--allocator", "roundup_power2_divisions:[256:3]"}, "a power of two"},
      {{"--allocator", "roundup_power2_divisions:[256:1"}, "a power of two"},
  }));
  options.insert(options.end(), {"--input-shape", "8x256"});
  check_refusal(run_on("estimate", save(two_layers()), options), 2, cause);
}

TEST_CASE("a model that returns its loss takes no other") {
  const Scripted model{.children = {linear("layer", 8, 8)}, .forward = "(self, x): return self.layer.forward(x).sum()"};
  check_refusal(run_on("estimate", save(model), {"--input-shape", "8x8", "--loss", "mse"}), 2, "a loss already");
}

TEST_CASE("each option is part of the set-up that is stored and compared") {
  const Words option = GENERATE(values<Words>({{"--optimizer", "adam-loop"},
                                               {"--optimizer-in-backward"},
                                               {"--clip-gradients"},
                                               {"--keep-gradients"},
                                               {"--accumulate", "2"},
                                               {"--loss", "mse"},
                                               {"--checkpoint", "body"},
                                               {"--freeze", "body"},
                                               {"--train-only", "body"},
                                               {"--channels-last"},
                                               {"--attention", "math"},
                                               {"--allocator", "expandable_segments:True"},
                                               {"--runtime", "eager"}}));
  const Words plain{"--input-shape", "8x256"};
  Words changed = plain;
  changed.insert(changed.end(), option.begin(), option.end());
  CHECK(changes_between(profile_of(two_layers(), plain).setup, profile_of(two_layers(), changed).setup).size() == 1);
}

}  // namespace
}  // namespace memcast::testing
