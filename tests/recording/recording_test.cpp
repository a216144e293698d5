// A recording that is built by hand gets all that a model file's does. This program links no LibTorch.
#include "recording/recording.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <fstream>
#include <sstream>

#include "analysis/analyse.h"
#include "report/render.h"
#include "search/advising.h"
#include "search/gating.h"
#include "search/sizes/sizing.h"

namespace memcast {
namespace {

using Catch::Matchers::ContainsSubstring;
using enum Trace::Action;

/// A layer with 64 MiB of weights turns 16 MiB for each row into an output of the same size, which is then dropped.
Recording one_layer(std::int64_t rows) {
  const Bytes tensor = rows * 16 * kMiB;
  const Position load;
  const Position around{.step = 1, .phase = Phase::kForward};
  const Position inside{.step = 1, .phase = Phase::kForward, .call = 0};
  return {
      .job = {.model = "by hand", .step = {.mode = Mode::kInference, .steps = 1}},
      .torch = {2, 10},
      .trace = {{{kAllocate, 64 * kMiB, 0}, {kAllocate, tensor, 1}, {kAllocate, tensor, 2}, {kRelease, tensor, 2}}},
      .timeline = {.modules = {{"layer", "Linear"}},
                   .calls = {{.step = 1, .leave_mark = 2, .enter_mark = 1}},
                   .marks = {{Edge::kEnd, std::nullopt, load, 64 * kMiB},
                             {Edge::kBefore, 0, around, 64 * kMiB},
                             {Edge::kAfter, 0, inside, 64 * kMiB},
                             {Edge::kEnd, std::nullopt, around, 64 * kMiB}}},
      .events_at_mark = {2, 2, 3, 4},
      .labels = {{Role{Category::kParameters, 0, "weight"}}, {Role{.category = Category::kInputs, .name = "x"}}, {}}};
}

/// Only its size can vary.
class Rows final : public Source {
 public:
  [[nodiscard]] Freedom can_vary() const override { return {.sizes = true}; }

  [[nodiscard]] std::vector<Assumption> record(const Job& job, const Take& take) const override {
    if (!job.inputs.dimensions.contains("B")) throw UnknownDimension({"B has no value", "Give it one."}, "B");
    take(std::make_shared<Recording>(one_layer(job.inputs.dimensions.at("B"))));
    return {};
  }
};

TEST_CASE("a recording gives a profile and a page, without LibTorch") {
  const Profile profile = analyse(one_layer(1), find_card("t4"));
  CHECK(profile.peak.allocated == (64 + 16 + 16) * kMiB);
  CHECK(describe(profile.peak.place) == "step 1, forward of layer");
  CHECK(profile.curve.at(2).non_model() == (16 + 16) * kMiB);
  CHECK(profile.alive_at_peak.back().category == Category::kActivations);
  CHECK(profile.alive_at_peak.back().module == "layer");
  CHECK(profile.confidence() == Confidence::kExact);
  CHECK_THAT(render_html(profile), ContainsSubstring("Fits on t4") && ContainsSubstring("after forward of layer"));

  std::ostringstream libraries;
  libraries << std::ifstream("/proc/self/maps").rdbuf();
  CHECK_THAT(libraries.str(),
             ContainsSubstring("libc") && !ContainsSubstring("libtorch") && !ContainsSubstring("libc10"));
}

TEST_CASE("the release is the recording's own") {
  Recording run = one_layer(1);
  run.torch = {2, 16};
  const Profile recorded = analyse(run, find_card("t4"));
  CHECK((recorded.setup.torch == "2.16" && recorded.confidence() == Confidence::kExact));
  run.torch = {2, 99};
  CHECK(analyse(run, find_card("t4")).confidence() == Confidence::kApproximate);
}

TEST_CASE("the gate, fit and advise take any source") {
  Job job;
  job.usable_memory = 400 * kMiB;
  CHECK(fit(Rows(), job).largest == (400 - 64) / (2 * 16));

  job.inputs.dimensions["B"] = 1;
  const auto status_under = [&](Bytes budget) {
    const GateEntry entry{.name = "rows",
                          .open = [] { return std::make_unique<Rows>(); },
                          .job = job,
                          .rules = {.max_peak = budget, .metric = Metric::kAllocated}};
    return run_gate({.entries = {entry}, .command_with = [](const auto& /*words*/) { return "memcast gate"; }})
        .status();
  };
  CHECK(status_under(96 * kMiB) == GateStatus::kPassed);
  CHECK(status_under((96 * kMiB) - 1) == GateStatus::kFailed);

  const AdviceReport advice = advise(Rows(), job);
  REQUIRE(advice.alternatives.size() == 1);  // It cannot vary the step.
  CHECK(advice.alternatives[0].changes.at(0).name == "expandable segments");
}

}  // namespace
}  // namespace memcast
