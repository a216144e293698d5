#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "report/profile/json.h"
#include "report/render.h"
#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Invented figures, with that name wherever text from a model can stand.
Profile sample(const std::string& module) {
  const Place place{.step = 1, .phase = Phase::kForward, .module = module};
  return {
      .assumptions = {{.text = "a guess", .module = module, .source = "model.py:41"}},
      .setup = {.model = module, .gpu = "t4", .steps = 1, .total_bytes = 4096, .inputs = {{module, {8, 128}, "int64"}}},
      .peak = {.allocated = 3072, .reserved = 4096, .place = place},
      .out_of_memory = OutOfMemory{.place = place},
      .phases = {{.step = 1, .phase = Phase::kForward}},
      .curve = {{.place = place, .edge = Edge::kAfter, .peak_allocated = 3072, .model = 1024}},
      .modules = {{.module = module, .type = module, .fwd_out = 2048}},
      .alive_at_peak = {{.bytes = 3072, .module = module, .shape = {768}, .made_by = module, .kept_by = module}}};
}

/// Every field of `released` is in `now`, with the same value.
void check_keeps_fields(const Json& released, const Json& now) {
  if (!released.is_structured()) {
    CHECK(now == released);
    return;
  }
  for (const auto& [key, value] : released.items()) {
    INFO(key);
    check_keeps_fields(value, released.is_array() ? now.at(std::stoul(key)) : now.at(key));
  }
}

TEST_CASE("stored profiles of every schema version open whole") {
  for (const char* name : {"profile_v1.json", "measured_v1.json"}) {
    const auto file = std::filesystem::path(MEMCAST_SOURCE_DIR) / "tests/samples" / name;
    check_keeps_fields(read_json_file(file), to_document(read_profile(file)));
  }
}

TEST_CASE("the CSV has a row for each point and module, and one for each single figure") {
  const std::string csv = render_csv(sample("head"));
  CHECK_THAT(csv, ContainsSubstring("\npeak,allocated_bytes,3072,"));
  CHECK_THAT(csv, ContainsSubstring("\ncurve,,,1,0,forward,head,0,after,3072,0,0,1024,2048,"));
  CHECK_THAT(csv, ContainsSubstring("\nmodules,,,,,,head,0,,,,,,,head,true,2048,"));
}

TEST_CASE("a name from a model stays text") {
  const Profile profile = sample("=1+1,\"\x1b[2J\n\xff");
  CHECK_THAT(render_terminal(profile, Colour::kOff),
             !ContainsSubstring("\x1b") && !ContainsSubstring("\xff") && ContainsSubstring(R"(\x1b[2J\x0a\xff)"));
  CHECK_THAT(render_csv(profile), ContainsSubstring(R"(,"'=1+1,""\x1b[2J\x0a\xff",)"));
  CHECK(Json::parse(render_json(profile)).at("setup").at("model") == "=1+1,\"\x1b[2J\n\uFFFD");
}

TEST_CASE("the terminal report is coloured only when asked") {
  CHECK_THAT(render_terminal(sample("head"), Colour::kOn), ContainsSubstring("\x1b["));
  CHECK_THAT(render_terminal(sample("head"), Colour::kOff), !ContainsSubstring("\x1b["));
}

TEST_CASE("a long curve is thinned without losing its spike") {
  Profile profile = sample("head");
  profile.curve.assign(10'000, {.place = {.step = 1, .phase = Phase::kForward}, .peak_allocated = kKiB});
  profile.curve[4321].peak_allocated = kGiB;
  CHECK_THAT(render_terminal(profile, Colour::kOff), ContainsSubstring("▁█▁") && ContainsSubstring("Up to 1.0 GiB"));
}

}  // namespace
}  // namespace memcast::testing
