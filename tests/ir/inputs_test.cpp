// How inputs are written, and which argument each goes to.
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/inputs/input_spec.h"
#include "report/render.h"
#include "tests/helpers/command_line.h"
#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

using Shape = std::vector<std::int64_t>;

Outcome run_inference(const std::string& forward, Words options) {
  options.insert(options.end(), {"--mode", "inference", "--json", "-"});
  return run_on("estimate", save({.parameters = {{"table", {8, 8}}}, .forward = forward}), options);
}

Profile profile_of(const std::string& forward, const Words& options) {
  const Outcome outcome = run_inference(forward, options);
  REQUIRE(outcome.err.empty());
  return parse_profile(outcome.out, "the output");
}

std::string binding_of(const std::string& arguments, const Words& options, const std::string& result = "self.table") {
  const Setup setup = profile_of(fmt::format("(self, {}): return {}", arguments, result), options).setup;
  std::vector<std::string> parts;
  parts.reserve(setup.inputs.size() + setup.arguments.size());
  for (const Input& input : setup.inputs) parts.push_back(describe(input));
  for (const PlainArgument& argument : setup.arguments) parts.push_back(argument.name + " = " + argument.value);
  return fmt::to_string(fmt::join(parts, "; "));
}

Words shapes(std::initializer_list<const char*> texts) {
  Words words;
  for (const char* text : texts) words.insert(words.end(), {"--input-shape", text});
  return words;
}

TEST_CASE("the usual ways to write a shape are one shape") {
  for (const char* text :
       {"8x128", "8X128", "8×128", "8,128", "[8, 128]", "(8,128)", " 8 x 128 ", "8*128", "torch.Size([8, 128])"}) {
    INFO(text);
    CHECK(parse_input_spec(text).shape == Shape{8, 128});
    CHECK(binding_of("x", shapes({text})) == "x = 8x128:float32");
  }
  CHECK(parse_input_spec("0x128").shape == Shape{0, 128});
  CHECK(parse_input_spec("(8,)").shape == Shape{8});
  CHECK(parse_input_spec("Bx128", {{"B", 8}}).shape == Shape{8, 128});
  for (const char* text : {"scalar", "[]", "()"}) CHECK(parse_input_spec(text).shape.empty());
  for (const char* text : {"", "x", "1,024", "1,024x768", "[8", "8,,8", "1e3", "8:int64:int32", "8:fill=nan"}) {
    INFO(text);
    CHECK_THROWS_AS(parse_input_spec(text), BadInput);
  }
}

TEST_CASE("the usual names of dtypes are taken, and a near miss gets a suggestion") {
  CHECK(parse_input_spec("8:long").dtype == c10::kLong);
  CHECK(parse_input_spec("8:BF16").dtype == c10::kBFloat16);
  CHECK(parse_input_spec("8:torch.float16").dtype == c10::kHalf);
  const Setup setup = profile_of("(self): return self.table", {"--dtype", "half", "--autocast", "bf16"}).setup;
  CHECK(setup.dtype == "float16");
  CHECK(setup.autocast == "bfloat16");

  const auto refusal_of = [](const Words& options) { return run_inference("(self, ids): return ids", options); };
  check_refusal(refusal_of(shapes({"8:flaot16"})), 2, "Did you mean float16?");
  check_refusal(refusal_of(shapes({"idz=8"})), 2, "Did you mean ids?");
  check_refusal(refusal_of({"--gpu", "l40z"}), 2, "Did you mean l40s?");
  check_refusal(refusal_of({"--gpu", "A100"}), 2, "Say a100-40gb or a100-80gb");
  check_refusal(refusal_of({"--autocast", "long"}), 2, "--autocast does not take long");
}

TEST_CASE("shapes bind by name first, and the rest by position") {
  CHECK(binding_of("a, b, c", shapes({"1", "a=2:int32", "3"})) == "a = 2:int32; b = 1:float32; c = 3:float32");
  CHECK(binding_of("a, b: Optional[Tensor], c", shapes({"1", "3"})) == "a = 1:float32; c = 3:float32; b = None");
  CHECK(binding_of("a, b: Optional[Tensor], c", shapes({"1", "2", "3"})) ==
        "a = 1:float32; b = 2:float32; c = 3:float32");
  CHECK(binding_of("xs: List[Tensor], y", shapes({"1", "2", "3"})) ==
        "xs.0 = 1:float32; xs.1 = 2:float32; y = 3:float32");
  CHECK(binding_of("xs: List[Tensor]", shapes({"xs=1", "xs=[2, 2]"})) == "xs.0 = 1:float32; xs.1 = 2x2:float32");
  CHECK(binding_of("xs: List[Tensor]", shapes({"xs=[8x2, [3]]"})) == "xs.0 = 8x2:float32; xs.1 = 3:float32");
  CHECK(binding_of("d: Dict[str, Tensor]", shapes({R"(d["a.b"]=8)"})) == R"(d["a.b"] = 8:float32)");
  CHECK(binding_of("p: Tuple[Tensor, Tensor]", shapes({"1", "2"})) == "p.0 = 1:float32; p.1 = 2:float32");
  CHECK(binding_of("p: Tuple[Tensor, Tensor]", shapes({"p[1]=2", "p.0=1"})) == "p.0 = 1:float32; p.1 = 2:float32");
}

TEST_CASE("a tensor inside a tuple, a list or a dict has its dtype inferred too") {
  CHECK(binding_of("p: Tuple[Tensor, Tensor]", shapes({"8", "8"}), "self.table[p[1]] + p[0]") ==
        "p.0 = 8:float32; p.1 = 8:int64");
  CHECK(binding_of("xs: List[Tensor]", shapes({"8"}), "[self.table[x] for x in xs]") == "xs.0 = 8:int64");
  CHECK(binding_of("d: Dict[str, Tensor]", shapes({"d.x=8", "d['ids']=8"}), "self.table[d['ids']] + d['x']") ==
        "d.x = 8:float32; d.ids = 8:int64");
}

TEST_CASE("numbers, bools, text and lists of them are given by name") {
  CHECK(binding_of("n: int, p: float, on: bool, s: str, ks: List[int], hw: Tuple[int, int], o: Optional[int] = 3",
                   {"--input", "n=-3", "--input", "p=1", "--input", "on=True", "--input", "s=a=b", "--input",
                    "ks=[1, 2]", "--input", "hw=(4,5)", "--input", "o=None"}) ==
        R"(n = -3; p = 1.0; on = True; s = "a=b"; ks.0 = 1; ks.1 = 2; hw.0 = 4; hw.1 = 5; o = None)");
  CHECK(binding_of("u: Union[Tensor, int]", {"--input", "u=3"}) == "u = 3");
  CHECK(binding_of("u: Union[Tensor, int]", {"--input", "u=3x3"}) == "u = 3x3:float32");
  const Profile profile =
      profile_of("(self, x, n: int): return x.repeat([n])", {"--input-shape", "1024", "--input", "n=5"});
  CHECK(profile.modules.at(0).fwd_out == 5 * (4 * kKiB));
}

TEST_CASE("a tensor may have no dimensions, no elements, or a fill value") {
  CHECK(binding_of("a, b", shapes({"8:long:ones", "b=8:fill=0.5"})) ==
        "a = 8:int64 filled with 1; b = 8:float32 filled with 0.5");
  const Profile profile = profile_of("(self, a, b): return a * b", shapes({"scalar", "0x128"}));
  CHECK(profile.peak.allocated == 512 /*table*/ + 512 /*a*/);
  check_refusal(run_inference("(self, a): return a", shapes({"8:uint8:fill=999"})), 2,
                "a is uint8, which cannot hold 999");
}

TEST_CASE("a file gives inputs of any nesting, and options win over it") {
  const std::string file = std::string(MEMCAST_SOURCE_DIR) + "/tests/samples/inputs_v1.json";
  const std::string arguments =
      "batch: Dict[str, Tensor], past: List[Tuple[Tensor, Tensor]], mask: Optional[Tensor], scale: float";
  CHECK(binding_of(arguments, {"--inputs", file, "--input-shape", "past[0][1]=4", "--input", "scale=2"}) ==
        "batch.ids = 8x128:int64; batch.mask = 8x128:bool filled with 1; past.0.0 = 8x12x64:float32; past.0.1 = "
        "4:float32; "
        "mask = None; scale = 2.0");
  CHECK(binding_of("a, n: int", {"--inputs", scratch_file("list.json", "[[8, 128], 2]")}) ==
        "a = 8x128:float32; n = 2");
}

TEST_CASE("inputs that do not fit the arguments get a clear error") {
  const auto [arguments, options, cause] = GENERATE(table<std::string, Words, std::string>({
      {"n: int", {}, "Give it by name: --input n=VALUE"},
      {"n: int", {"--input", "n=1.5"}, "n should be int"},
      {"n: int", {"--input", "3"}, "does not name an argument"},
      {"d: Dict[str, Tensor]", {}, "--input-shape d.KEY=8x128"},
      {"d: Dict[int, Tensor]", shapes({"d.one=8"}), "d should be int"},
      {"p: Tuple[Tensor, Tensor]", shapes({"p.0=8"}), "p should be Tuple[Tensor, Tensor]"},
      {"xs: List[Tensor]", shapes({"xs.1=8"}), "xs should be List[Tensor]"},
      {"x", shapes({"x=8", "x=8"}), "x should be Tensor"},
      {"x", shapes({"x=8", "x.a=8"}), "also given whole"},
      {"x", shapes({"Bx8"}), "B has no value"},
      {"x", {"--method", "forwards"}, "Did you mean forward?"},
      {"x", {"--inputs", "absent.json"}, "cannot read absent.json"},
  }));
  check_refusal(run_inference("(self, " + arguments + "): return self.table", options), 2, cause);
}

TEST_CASE("another method than forward can be run") {
  const std::string methods = "(self, x): return x\ndef encode(self, x): return x.repeat([3])";
  const Profile profile = profile_of(methods, {"--method", "encode", "--input-shape", "1024"});
  CHECK(profile.setup.method == "encode");
  CHECK(profile.modules.at(0).fwd_out == 3 * (4 * kKiB));
}

}  // namespace
}  // namespace memcast::testing
