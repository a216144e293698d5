#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <nlohmann/json.hpp>

#include <cstdlib>

#include "cli/common/console.h"
#include "report/render.h"
#include "support/files.h"
#include "tests/helpers/command_line.h"
#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

std::filesystem::path wrapped(const Scripted& child) {
  return save({.children = {child}, .forward = "(self, x): return self." + child.name + ".forward(x)"});
}

std::filesystem::path one_layer() { return wrapped(linear("layer", 128, 256)); }

TEST_CASE("estimate leads with the verdict, and exits 0 whether or not the job fits") {
  const Outcome fits = run_on("estimate", one_layer(), {"--input-shape", "8x128", "--gpu", "t4"});
  CHECK(fits.status == 0);
  CHECK_THAT(fits.out, StartsWith("Fits on t4: "));
  CHECK_THAT(fits.out, ContainsSubstring("x = 8x128:float32 (dtype inferred)"));

  // The output alone is 20,000,000 x 256 x 4 bytes, or 19.1 GiB.
  const Outcome overflows = run_on("estimate", one_layer(), {"--input-shape", "20000000x128", "--gpu", "t4"});
  CHECK(overflows.status == 0);
  CHECK_THAT(overflows.out, StartsWith("Does not fit on t4: "));
  CHECK_THAT(overflows.out,
             ContainsSubstring("Runs out in step 1, forward of layer, in linear.\n  It asks for 19.1 GiB"));
}

TEST_CASE("with --json - standard output holds only the JSON, the same on every run") {
  const Words options{"--input-shape", "8x128", "--json", "-"};
  const auto model = save({.children = {linear("layer", 128, 256)}, .forward = R"((self, x):
    print("from the model")
    return self.layer.forward(x))"});
  const Outcome outcome = run_on("estimate", model, options);
  CHECK(outcome.out == run_on("estimate", model, options).out);
  const auto json = nlohmann::json::parse(outcome.out);
  CHECK(json.at("confidence") == "exact");
  CHECK(json.at("fits") == true);
  CHECK(json.at("phases").size() == 1 + (2 * 3));
  CHECK(json.at("phases").at(0).at("end_allocated_bytes") == (256 * 128 * 4) + (256 * 4) + (8 * 128 * 4));
  CHECK(json.at("modules").at(0).at("fwd_out_bytes") == 8 * 256 * 4);
}

TEST_CASE("files are written whole, and never over the model") {
  const auto model = one_layer();
  const std::string json = scratch_path("profile.json").string();
  const std::string csv = scratch_path("profile.csv").string();
  CHECK(run_on("estimate", model, {"--input-shape", "8x128", "--json", json, "--csv", csv}).status == 0);
  const std::string written = read_file(json);
  CHECK(nlohmann::json::parse(written).at("kind") == "predicted");
  CHECK_THAT(read_file(csv), StartsWith("record,name,value,"));

  CHECK(run_on("estimate", model, {"--input-shape", "8x64", "--json", json}).status == 2);
  CHECK(read_file(json) == written);
  check_refusal(run_on("estimate", model, {"--input-shape", "8x128", "--csv", model.string()}), 2, "would overwrite");
  check_refusal(run_on("estimate", model, {"--input-shape", "8x128", "--json", "-", "--csv", "-"}), 2,
                "would overwrite");
  const Outcome nowhere = run_on("estimate", model, {"--input-shape", "8x128", "--json", json + ".missing/a.json"});
  CHECK(nowhere.status == 2);
  CHECK_THAT(nowhere.err, ContainsSubstring("No such file or directory"));
}

TEST_CASE("a file that is not TorchScript is named for what it is") {
  const auto refusal_of = [](const std::string& contents) {
    return run_on("estimate", scratch_file("bad.pt", contents), {"--input-shape", "8x128"});
  };
  std::string whole = read_file(one_layer());
  check_refusal(run_on("estimate", scratch_path("absent.pt"), {}), 2, "No such file or directory");
  check_refusal(run_on("estimate", scratch_path(""), {}), 2, "is a folder");
  check_refusal(refusal_of(""), 2, "is empty");
  check_refusal(refusal_of("hello"), 2, "is neither TorchScript nor");
  check_refusal(refusal_of(whole.substr(0, whole.size() / 2)), 2, "cut short");
  whole.replace(whole.find("__torch__"), 9, "__broke__");
  check_refusal(refusal_of(whole), 2, "does not match its checksum");
}

TEST_CASE("a wrong shape or option gets a short error and exit 2") {
  const auto [options, cause] = GENERATE(table<Words, std::string>({
      {Words(), "takes 1 tensor (x), and got 0 shapes"},
      {{"--input-shape", "8x128", "--input-shape", "8"}, "takes 1 tensor (x), and got 2 shapes"},
      {{"--input-shape", "8x"}, "'8x' is not a shape"},
      {{"--input-shape", "8x-1"}, "is not a shape"},
      {{"--input-shape", "8.5x128"}, "is not a shape"},
      {{"--input-shape", "8x128:float33"}, "'float33' is not a dtype"},
      {{"--input-shape", "99999999999x99999999999"}, "too large to count"},
      {{"--input-shape", "8x64"}, "layer: linear(8x64:float32, 256x128:float32, 256:float32): mat1 and mat2 shapes"},
      {{"--input-shape", "8x128:float16"}, "layer: linear(8x128:float16, "},
      {{"--input-shape", "8x128", "--gpu", "gtx-1"}, "`memcast gpus` lists them"},
      {{"--input-shape", "8x128", "--optimizer", "lion"}, "--optimizer"},
      {{"--input-shape", "8x128", "--steps", "0"}, "--steps"},
      {{"--input-shape", "8x128", "--usable-memory", "lots"}, "'lots' is not a size"},
  }));
  check_refusal(run_on("estimate", one_layer(), options), 2, cause);
}

TEST_CASE("what CUDA would raise is an error, with its module") {
  const Words options{"--input-shape", "8x8", "--mode", "inference"};
  check_refusal(run_on("estimate", wrapped(function("mixes", "x @ torch.ones(8, 8)")), options), 2, "same device");
  const Scripted raises{.name = "raises", .forward = "(self, x):\n  assert x.dim() == 3, 'three, please'\n  return x"};
  check_refusal(run_on("estimate", wrapped(raises), options), 2, "raises: AssertionError: three, please");
  check_refusal(run_on("estimate", save(function("", "x * 2")), {"--input-shape", "8"}), 2, "--mode inference");
}

TEST_CASE("what memcast cannot follow ends in exit 3, with the operator and its module") {
  const auto [expression, cause] = GENERATE(table<std::string, std::string>({
      {"torch.linalg_eig(x)[0]", "odd: linalg_eig(8x8:float32): memcast has no rule for the operator linalg_eig"},
      {"torch.cholesky_inverse(x)", "no rule for the operator cholesky_inverse"},
      {"x[: int(x.sum())]", "reads a value from a GPU tensor"},
  }));
  check_refusal(
      run_on("estimate", wrapped(function("odd", expression)), {"--input-shape", "8x8", "--mode", "inference"}), 3,
      cause);
}

TEST_CASE("an unchecked operator makes the estimate approximate, and is named") {
  const auto model = wrapped(function("special", "torch.linalg_qr(x)[0]"));
  const Profile profile = estimate(model, inference({"8x8"}));
  CHECK(profile.confidence() == Confidence::kApproximate);
  REQUIRE(profile.assumptions.size() == 1);
  CHECK(profile.assumptions[0].module == "special");
  CHECK_THAT(profile.assumptions[0].text, StartsWith("linalg_qr.out has not been checked"));
  CHECK_THAT(run_on("estimate", model, {"--input-shape", "8x8", "--mode", "inference"}).out,
             StartsWith("Probably fits"));
}

TEST_CASE("a random draw on the CPU makes the estimate approximate, and is the same on every run") {
  const auto model = wrapped(function("drop", "x if bool(torch.rand(1) < 0.5) else x.repeat([2])"));
  const Profile profile = estimate(model, inference({"1024"}));
  CHECK_THAT(profile.assumptions.at(0).text, StartsWith("a random draw on the CPU"));
  for (int run = 0; run < 8; ++run) CHECK(render_json(estimate(model, inference({"1024"}))) == render_json(profile));
}

TEST_CASE("inspect says what a model takes, and lists and draws its graph") {
  CHECK_THAT(run_on("inspect", one_layer(), {}).out, ContainsSubstring("x: Tensor, taken as float32"));

  const auto model = wrapped(function("act", "(x * 2).t().sin() + x"));
  const Words options{"--input-shape", "16x16", "--mode", "inference"};
  Words listing = options;
  listing.emplace_back("--graph");
  // The product's last use is through its transposed view.
  CHECK(single_spaced(run_on("inspect", model, listing).out) ==
        "node phase module operator reads shape bytes scratch last use\n"
        " 0 load x 16x16:float32 1024 0 4\n"
        " 1 forward act mul 0 16x16:float32 1024 0 3\n"
        " 2 forward act t 1 16x16:float32 0 0 3\n"
        " 3 forward act sin 2 16x16:float32 1024 0 4\n"
        " 4 forward act add 0 3 16x16:float32 1024 0 -\n");

  Words drawing = options;
  drawing.insert(drawing.end(), {"--dot", "-"});
  const std::string dot = run_on("inspect", model, drawing).out;
  CHECK_THAT(dot, StartsWith("digraph") && ContainsSubstring("0->4") && ContainsSubstring(R"(3 sin\nforward act)"));
}

TEST_CASE("gpus lists every card") {
  const std::string out = run({"gpus"}).out;
  for (const Card& card : known_cards()) CHECK_THAT(out, ContainsSubstring("\n" + card.key + " "));
  CHECK_THAT(single_spaced(out), ContainsSubstring("t4 7.5 40 14.6 GiB 135.0 MiB"));
}

// NOLINTBEGIN(concurrency-mt-unsafe)
TEST_CASE("colour goes only to a terminal, and not under NO_COLOR") {
  setenv("TERM", "xterm", 1);
  unsetenv("NO_COLOR");
  CHECK(cli::choose_colour(true) == Colour::kOn);
  CHECK(cli::choose_colour(false) == Colour::kOff);
  setenv("NO_COLOR", "1", 1);
  CHECK(cli::choose_colour(true) == Colour::kOff);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace memcast::testing
