// The figures of each module call, and the curve at their boundaries.
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

// Batches of 64 rows. A bias gradient is then summed without a staging buffer.
constexpr Bytes kNarrow = Bytes{64} * 256 * 4;
constexpr Bytes kWide = Bytes{64} * 1024 * 4;

using Figures = std::array<Bytes, 5>;

/// fwd_out, fwd_tmp, fwd_scratch, bwd_out and bwd_tmp.
Figures figures_of(const Profile& profile, const std::string& module, int call = 0) {
  const auto row = std::ranges::find_if(
      profile.modules, [&](const ModuleFigures& each) { return each.module == module && each.call == call; });
  REQUIRE(row != profile.modules.end());
  return {row->fwd_out, row->fwd_tmp, row->fwd_scratch, row->bwd_out, row->bwd_tmp};
}

std::filesystem::path chain() {
  return save({.children = {linear("first", 256, 256), linear("second", 256, 1024), function("relu", "torch.relu_(x)"),
                            function("drop", "torch.dropout(x, 0.1, self.training)")},
               .forward = R"((self, x):
    return self.drop.forward(self.relu.forward(self.second.forward(self.first.forward(x)))))"});
}

std::vector<std::string> points_of_last_step(const Profile& profile) {
  std::vector<std::string> points;
  for (const CurvePoint& point : profile.curve) {
    if (point.place.step != profile.setup.steps) continue;
    points.push_back(
        fmt::format("{} {} {}", name_of(point.edge), name_of(point.place.phase), point.place.module.value_or("-")));
  }
  return points;
}

TEST_CASE("a Linear returns its output and passes back its input's gradient") {
  const Profile profile = estimate(chain(), training({"64x256"}));
  CHECK(figures_of(profile, "second") == Figures{kWide, 0, 0, kNarrow, 0});
  CHECK(figures_of(profile, "first") == Figures{kNarrow, 0, 0, 0 /*the input wants no gradient*/, 0});
}

TEST_CASE("a Linear's staging buffer for the bias gradient is bwd_tmp") {
  // The sum of 4096 rows of 256: 2 blocks of 32x4 threads, 4 outputs a load, and each output split 64 ways.
  constexpr Bytes kStaging = Bytes{4} * 256 * 64 * 32 * 4;
  const Profile profile = estimate(save(linear("", 256, 256)), training({"4096x256"}));
  CHECK(figures_of(profile, "") == Figures{4 * kMiB, 0, 0, 0, kStaging + 512 /*semaphores*/});
}

TEST_CASE("an in-place ReLU returns no new bytes") {
  CHECK(figures_of(estimate(chain(), training({"64x256"})), "relu") == Figures{0, 0, 0, kWide, 0});
}

TEST_CASE("a Dropout keeps a byte for each element, and in inference nothing") {
  CHECK(figures_of(estimate(chain(), training({"64x256"})), "drop") == Figures{kWide, kWide / 4, 0, kWide, 0});
  CHECK(figures_of(estimate(chain(), inference({"64x256"})), "drop") == Figures{});
}

TEST_CASE("each call of a shared module has its own figures") {
  const auto model = save({.children = {linear("shared", 256, 256)}, .forward = R"((self, x):
    return self.shared.forward(self.shared.forward(x)[:32]))"});
  const Profile profile = estimate(model, training({"64x256"}));
  // The first call's backward comes last, and adds its weight gradient to the other call's in a new tensor.
  CHECK(figures_of(profile, "shared", 0) == Figures{kNarrow, 0, 0, 0, Bytes{256} * 256 * 4});
  CHECK(figures_of(profile, "shared", 1) == Figures{kNarrow / 2, 0, 0, kNarrow / 2, 0});
  // The slice between the calls is the parent's. Its backward pads the gradient to the whole.
  CHECK(figures_of(profile, "") == Figures{0, 0, 0, kNarrow, 0});
}

TEST_CASE("under autocast a Linear keeps its casts, and casts its gradients back") {
  Job job = training({"64x256"});
  job.step.autocast = "bfloat16";
  constexpr Bytes kHalfWeight = Bytes{1024} * 256 * 2;
  constexpr Bytes kHalfBias = Bytes{1024} * 2;
  // At backward's peak the weight's gradient exists in both dtypes, and the bias's is still half its final size.
  CHECK(figures_of(estimate(chain(), job), "second") ==
        Figures{kWide / 2, kHalfWeight + kHalfBias, 0, kNarrow / 2, kHalfWeight - kHalfBias});
}

TEST_CASE("the curve has a point before and after each leaf, and at the end of each phase") {
  CHECK(points_of_last_step(estimate(chain(), training({"64x256"}))) ==
        std::vector<std::string>{"before forward first", "after forward first", "before forward second",
                                 "after forward second", "before forward relu", "after forward relu",
                                 "before forward drop", "after forward drop", "end forward -", "before backward drop",
                                 "after backward drop", "before backward relu", "after backward relu",
                                 "before backward second", "after backward second", "before backward first",
                                 "after backward first", "end backward -", "end optimizer -"});
}

TEST_CASE("weighted boundaries drop the other leaves, and lose no peak") {
  Job job = inference({"64x256"});
  const Profile all = estimate(chain(), job);
  job.step.boundaries = Boundaries::kWeighted;
  const Profile weighted = estimate(chain(), job);
  CHECK(points_of_last_step(weighted) == std::vector<std::string>{"before forward first", "after forward first",
                                                                  "before forward second", "after forward second",
                                                                  "end forward -"});
  CHECK(weighted.modules.size() == 2);
  CHECK(std::ranges::max(weighted.curve, {}, &CurvePoint::peak_allocated).peak_allocated == all.peak.allocated);
}

TEST_CASE("model data grows as gradients arrive, and keeps the larger side of a point") {
  constexpr Bytes kFirst = Bytes{256 + 1} * 256 * 4;
  constexpr Bytes kSecond = Bytes{256 + 1} * 1024 * 4;
  Job job = training({"64x256"}, OptimizerKind::kAdam);
  job.step.steps = 1;
  const Profile profile = estimate(chain(), job);
  const auto model_after = [&](const std::string& module) {
    return std::ranges::find_if(profile.curve,
                                [&](const CurvePoint& point) {
                                  return point.place.phase == Phase::kBackward && point.edge == Edge::kAfter &&
                                         point.place.module == module;
                                })
        ->model;
  };
  CHECK(model_after("relu") == kFirst + kSecond);
  CHECK(model_after("second") == kFirst + (2 * kSecond));
  CHECK(model_after("first") == 2 * (kFirst + kSecond));
  CHECK(profile.curve.back().model == 3 * (kFirst + kSecond));  // Weights and two moments.
}

TEST_CASE("a module that never calls its child is a leaf") {
  const auto model = save({.children = {{.name = "outer",
                                         .type = "Outer",
                                         .children = {linear("inner", 256, 256)},
                                         .forward = "(self, x): return x @ self.inner.weight"}},
                           .forward = "(self, x): return self.outer.forward(x)"});
  Job job = inference({"64x256"});
  job.step.boundaries = Boundaries::kWeighted;
  CHECK(points_of_last_step(estimate(model, job)) ==
        std::vector<std::string>{"before forward outer", "after forward outer", "end forward -"});
}

}  // namespace
}  // namespace memcast::testing
