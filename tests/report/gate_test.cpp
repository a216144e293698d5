#include "report/gate/gate.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fmt/format.h>

#include "support/json.h"
#include "tests/helpers/command_line.h"
#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

/// In inference on 1024x1024 floats, it allocates the input's 4 MiB and `copies` times as much.
std::filesystem::path repeater(int copies, const std::string& file = "model.pt") {
  return save({.children = {function("copy", fmt::format("x.repeat([{}, 1])", copies))},
               .forward = "(self, x): return self.copy.forward(x)"},
              file);
}

Outcome run_gate(const std::filesystem::path& model, Words options, const std::string& shape = "1024x1024") {
  options.insert(options.end(), {"--input-shape", shape, "--mode", "inference", "--gpu", "t4", "--keep-output=false"});
  return run_on("gate", model, options);
}

/// A baseline of 4 + 96 MiB.
std::string fresh_baseline() {
  const std::string file = scratch_path("baseline.json").string();
  std::filesystem::remove(file);
  REQUIRE(run_gate(repeater(24), {"--baseline", file, "--update-baseline"}).status == 0);
  return file;
}

std::string stored_sample(const std::string& name) {
  return scratch_file(name, read_file(std::filesystem::path(MEMCAST_SOURCE_DIR) / "tests/samples" / name));
}

TEST_CASE("a budget holds the device total unless another metric is named") {
  // Reserved is a 20 MiB segment for the input and 96 MiB for the output. A T4's context is 135 MiB.
  CHECK(run_gate(repeater(24), {"--max-peak", "251MiB"}).status == 0);
  const Outcome over = run_gate(repeater(24), {"--max-peak", "250MiB"});
  CHECK(over.status == 1);
  CHECK_THAT(over.out, StartsWith("Failed: model.pt (predicted for t4, exact)"));
  CHECK_THAT(over.out, ContainsSubstring("device 251.0 MiB is 1.0 MiB over the budget of 250.0 MiB"));
  CHECK_THAT(single_spaced(over.out), ContainsSubstring("96.0 MiB 1 24576x1024:float32 repeat of copy"));
  CHECK_THAT(over.out, ContainsSubstring("--max-peak 251MiB\n"));

  CHECK(run_gate(repeater(24), {"--max-peak", "116MiB", "--metric", "reserved"}).status == 0);
  CHECK(run_gate(repeater(24), {"--max-peak", "115MiB", "--metric", "reserved"}).status == 1);
  CHECK(run_gate(repeater(24), {"--max-peak", "104857600", "--metric", "allocated"}).status == 0);
  CHECK(run_gate(repeater(24), {"--max-peak", "104857599", "--metric", "allocated"}).status == 1);
  // 251 of 14,918 MiB is 1.68%.
  CHECK(run_gate(repeater(24), {"--max-peak", "1.7%"}).status == 0);
  CHECK(run_gate(repeater(24), {"--max-peak", "1.6%"}).status == 1);
}

TEST_CASE("a job that does not fit fails, whatever its budget") {
  const Outcome outcome = run_gate(repeater(24), {"--usable-memory", "100MiB", "--max-peak", "1TiB"});
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.out,
             ContainsSubstring("16.0 MiB over the 100.0 MiB usable on t4: it runs out in step 1, forward of copy"));
}

TEST_CASE("growth over the baseline fails, with its modules and the command that accepts it") {
  const std::string baseline = fresh_baseline();
  CHECK(run_gate(repeater(24), {"--baseline", baseline}).status == 0);
  CHECK(run_gate(repeater(20), {"--baseline", baseline}).status == 0);
  CHECK(run_gate(repeater(25), {"--baseline", baseline, "--max-growth", "4%"}).status == 0);

  const Outcome grown = run_gate(repeater(25, "renamed.pt"), {"--baseline", baseline, "--max-growth", "2%"});
  CHECK(grown.status == 1);
  CHECK_THAT(grown.out, ContainsSubstring("allocated 104.0 MiB is +4.0 MiB (+4.00%) from the baseline, 2.0 MiB over"));
  CHECK_THAT(single_spaced(grown.out), ContainsSubstring("\n copy +4.0 MiB\n"));
  CHECK_THAT(grown.out,
             ContainsSubstring("memcast gate '") && ContainsSubstring("--name=model.pt --update-baseline\n"));
}

TEST_CASE("growth is told by category first, and only what changed is listed") {
  const std::string baseline = fresh_baseline();
  const std::string report = single_spaced(run_gate(repeater(25), {"--baseline", baseline, "--name", "model.pt"}).out);
  CHECK(report.find("\n activations +4.0 MiB") < report.find("\n copy +4.0 MiB"));
  CHECK_THAT(report, !ContainsSubstring("\n inputs"));
}

TEST_CASE("a baseline is the same on every run, and keeps the jobs of others") {
  const std::string baseline = fresh_baseline();
  const std::string written = read_file(baseline);
  CHECK(read_file(fresh_baseline()) == written);
  CHECK(run_gate(repeater(2), {"--baseline", baseline, "--update-baseline", "--name", "another"}).status == 0);
  const Json jobs = Json::parse(read_file(baseline)).at("jobs");
  CHECK(jobs.begin().key() == "another");
  CHECK(jobs.at("model.pt").at("allocated_bytes") == 100 * kMiB);
}

TEST_CASE("updating for a second model leaves the first one's figures") {
  const std::string baseline = fresh_baseline();
  CHECK(run_gate(repeater(30, "large.pt"), {"--baseline", baseline, "--update-baseline"}).status == 0);
  CHECK(run_gate(repeater(25), {"--baseline", baseline}).status == 1);
}

TEST_CASE("a rule that is empty or beyond the card is refused, and not dropped") {
  check_refusal(run_gate(repeater(1), {"--baseline", ""}), 2, "the path is empty");
  check_refusal(run_gate(repeater(1), {"--max-peak", "900%"}), 2, "more than the card");
  CHECK(run_gate(repeater(24), {"--max-peak", "11%", "--usable-memory", "1000MiB"}).status == 1);  // 116 MiB.
  CHECK(run_gate(repeater(24), {"--usable-memory", "120MiB"}).status == 0);                        // 116 MiB.
  CHECK(run_gate(repeater(24), {"--usable-memory", "120MiB", "--headroom", "5%"}).status == 1);
}

TEST_CASE("named inputs from the defaults, the job and the command line are merged") {
  save({.forward = "(self, x, a: int = 1, b: int = 1, c: int = 1): return x.repeat([a * b * c, 1])"});
  const std::string config = scratch_file("gate.json", R"({"schema_version": 1,
      "defaults": {"model": "model.pt", "mode": "inference", "input_shape": ["N", 1024], "dimension": {"N": 1024}, "input": {"a": 2, "b": 9}},
      "jobs": [{"input": {"b": 3}}]})");
  const Json result = Json::parse(run({"gate", "--config", config, "--input", "c=4", "--json", "-"}).out);
  CHECK(result.at("jobs").at(0).at("peak").at("allocated_bytes") == (1 + (2 * 3 * 4)) * (4 * kMiB));
}

TEST_CASE("a changed set-up is reported as such, and does not pass") {
  const Outcome outcome = run_gate(repeater(24), {"--baseline", fresh_baseline()}, "512x1024");
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.out, ContainsSubstring("the set-up has changed") && !ContainsSubstring("growth"));
  CHECK_THAT(single_spaced(outcome.out), ContainsSubstring("inputs x = 1024x1024:float32 x = 512x1024:float32"));
}

TEST_CASE("a missing or foreign baseline never passes, and is not overwritten") {
  check_refusal(run_gate(repeater(1), {"--baseline", scratch_path("absent.json").string()}), 2, "--update-baseline");
  check_refusal(run_gate(repeater(1), {"--max-growth", "2%"}), 2, "--baseline");
  const Outcome unnamed = run_gate(repeater(1), {"--baseline", fresh_baseline(), "--name", "new"});
  CHECK(unnamed.status == 1);
  CHECK_THAT(unnamed.out, ContainsSubstring("the baseline has no job of this name"));

  const std::string foreign = stored_sample("gate_v1.json");
  const std::string before = read_file(foreign);
  check_refusal(run_gate(repeater(1), {"--baseline", foreign, "--update-baseline"}), 2, "is not a baseline");
  CHECK(read_file(foreign) == before);
}

TEST_CASE("a share of usable memory holds reserved bytes, and headroom is no part of it or of the set-up") {
  // Reserved is 20 + 96 MiB, which is 29% of 400 MiB.
  const Words job{"--usable-memory", "400MiB", "--baseline", scratch_path("shares.json").string()};
  const auto status = [&](Words options) {
    options.insert(options.end(), job.begin(), job.end());
    return run_gate(repeater(24), options).status;
  };
  REQUIRE(status({"--update-baseline"}) == 0);
  CHECK(status({"--max-peak", "29%", "--headroom", "10%"}) == 0);
  CHECK(status({"--max-peak", "28%"}) == 1);
}

TEST_CASE("an approximate estimate exits 3 and leaves the baseline, unless it is allowed") {
  const std::string baseline = fresh_baseline();
  const std::string before = read_file(baseline);
  const auto unchecked = save(function("", "torch.linalg_qr(x)[0]"));
  CHECK(run_gate(unchecked, {"--max-peak", "1GiB"}).status == 3);
  CHECK(run_gate(unchecked, {"--baseline", baseline, "--update-baseline"}).status == 3);
  CHECK(read_file(baseline) == before);
  CHECK(run_gate(unchecked, {"--max-peak", "1GiB", "--allow-approximate"}).status == 0);
  CHECK(run_gate(unchecked, {"--max-peak", "1MiB", "--allow-approximate"}).status == 1);
  CHECK(run_gate(save(function("", "torch.linalg_eig(x)[0]")), {"--allow-approximate"}).status == 3);
}

TEST_CASE("an upper bound may pass") {
  const Profile bounded{.assumptions = {{.confidence = Confidence::kUpperBound}}, .peak = {.reserved = 1000}};
  CHECK(gate("job", bounded, {.max_peak = Bytes{1000}}, nullptr).status == GateStatus::kPassed);
  CHECK(gate("job", bounded, {.max_peak = Bytes{999}}, nullptr).status == GateStatus::kFailed);
}

TEST_CASE("a stored configuration gates several jobs against its stored baseline") {
  const std::string config = stored_sample("gate_v1.json");
  stored_sample("baseline_v1.json");
  repeater(24);
  CHECK_THAT(run({"gate", "--config", config}).out, StartsWith("Passed: 3 of 3 jobs passed"));
  CHECK(run({"gate", "--config", config, "--max-peak", "1MiB"}).status == 1);

  repeater(25);
  const Outcome grown = run({"gate", "--config", config, "--json", "-"});
  CHECK(grown.status == 1);
  const Json growth = Json::parse(grown.out).at("jobs").at(0).at("checks").at(2);
  CHECK(growth.at("baseline_bytes") == 100 * kMiB);
  CHECK(growth.at("over_by_bytes") == 2 * kMiB);
  CHECK(run({"gate", "--config", config, "--update-baseline"}).status == 0);
  CHECK(run({"gate", "--config", config}).status == 0);
}

TEST_CASE("a stored baseline with categories opens whole") {
  const std::string file = stored_sample("baseline_v1_categories.json");
  CHECK(render_baseline(read_baseline(file)) == read_file(file));
}

TEST_CASE("stored files may call the fusing executor by its old name, and the command line may not") {
  const std::string config = stored_sample("gate_v1_optimized.json");
  const std::string baseline = scratch_path("optimized.json").string();
  REQUIRE(run_gate(repeater(24), {"--runtime", "fused", "--baseline", baseline, "--update-baseline"}).status == 0);
  Json stored = read_json_file(baseline);
  stored.at("jobs").at("model.pt").at("setup").at("runtime") = "optimized";
  scratch_file("optimized.json", stored.dump());
  const Outcome outcome = run({"gate", "--config", config, "--json", "-"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, ContainsSubstring("baseline_bytes") && !ContainsSubstring("\"optimized\""));
  check_refusal(run_gate(repeater(24), {"--runtime", "optimized", "--max-peak", "90%"}), 2, "fused");
}

TEST_CASE("a configuration may be written as people and programs do") {
  repeater(1);
  const Outcome outcome = run({"gate", "--json", "-", "--config",
                               scratch_file("gate.json",
                                            "\xef\xbb\xbf"
                                            R"({"schema_version": 1.0,
      // A comment.
      "jobs": [{"model": ".\\model.pt", "mode": " Inference", "steps": 1.0, "input-shape": {"x": [1024.0, 1024.0]}}]})")});
  CHECK(Json::parse(outcome.out).at("jobs").at(0).at("peak").at("allocated_bytes") == 8 * kMiB);
}

TEST_CASE("one job's error does not hide the others' results") {
  repeater(1);
  const Outcome outcome = run({"gate", "--config", scratch_file("gate.json", R"({"schema_version": 1,
      "defaults": {"mode": "inference", "input_shape": [8, 8]}, "jobs": [{"model": "absent.pt"}, {"model": "model.pt"}]})")});
  CHECK(outcome.status == 2);
  CHECK_THAT(outcome.out, ContainsSubstring("Error: absent.pt") && ContainsSubstring("Passed: model.pt"));
}

TEST_CASE("a faulty configuration is refused") {
  const auto [jobs, cause] = GENERATE(table<std::string, std::string>({
      {"[]", "has no list of \"jobs\""},
      {"[3]", "is not an object"},
      {"[{}]", "has no \"model\" or \"command\" in job 1"},
      {R"([{"model": "a.pt", "max_peek": "1GiB"}])", "Did you mean max_peak?"},
      {R"([{"model": "a.pt", "max_growth": 2}])", "job a.pt: '2' is not a percentage"},
      {R"([{"model": "a.pt", "max_peak": ""}])", "job a.pt: "},
      {R"([{"model": "a.pt", "max_peak": []}])", "has an empty \"max_peak\""},
      {R"([{"model": "a.pt", "max_peak": 1, "max-peak": 2}])", "twice"},
      {R"([{"model": "a.pt", "mode": "eval"}])", "job a.pt: --mode"},
      {R"([{"model": "a.pt"}, {"model": "b/a.pt"}])", "two jobs named a.pt"},
  }));
  check_refusal(run({"gate", "--config", scratch_file("gate.json", R"({"schema_version": 1, "jobs": )" + jobs + "}")}),
                2, cause);
}

TEST_CASE("in Markdown a name stays text") {
  const std::string markdown =
      run_gate(repeater(24), {"--max-peak", "1", "--name", "<b>|[a](b)\n@all", "--markdown", "-"}).out;
  CHECK_THAT(markdown, StartsWith("## GPU memory gate\n"));
  CHECK_THAT(markdown, ContainsSubstring(R"(### Failed\: \<b\>\|\[a\](b)\\x0a\@all)"));
  CHECK_THAT(markdown, ContainsSubstring("\n| FAIL | budget | device 251.0 MiB is "));
}

}  // namespace
}  // namespace memcast::testing
