#include <catch2/catch_test_macros.hpp>

#include <set>

#include "search/sizes/size_search.h"
#include "support/json.h"
#include "tests/helpers/command_line.h"
#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

/// The input takes 16 MiB for each B, and so does the output. Both fill their segments.
Outcome run_fit(Words options, const std::string& forward = "(self, x): return x * 2") {
  options.insert(options.end(), {"--input-shape", "Bx4096x1024", "--mode", "inference", "--keep-output=false"});
  return run_on("fit", save({.forward = forward}), options);
}

Json largest(Words options, const std::string& forward = "(self, x): return x * 2") {
  options.insert(options.end(), {"--json", "-"});
  return Json::parse(run_fit(options, forward).out).at("largest");
}

/// Invented: each size takes one byte more, and those in `fragmented` run out early.
SizeSearch search(Bytes usable, const std::set<std::int64_t>& fragmented = {}) {
  return search_sizes(
      [&](std::int64_t size) {
        return Trial{.size = size,
                     .fits = size <= usable && !fragmented.contains(size),
                     .peak = {.allocated = size},
                     .usable = usable};
      },
      1);
}

TEST_CASE("fit finds the largest size, less the headroom") {
  CHECK(largest({"--usable-memory", "3200MiB", "--headroom", "0%"}) == 100);
  CHECK(largest({"--usable-memory", "3199MiB", "--headroom", "0%"}) == 99);
  CHECK(largest({"--usable-memory", "3200MiB"}) == 95);
  CHECK(largest({"--usable-memory", "3200MiB", "--multiple-of", "8"}) == 88);
  CHECK(largest({"--gpu", "t4", "--headroom", "10%"}) == 415);  // (0.9 x 14,917.7 - 135) / 32 MiB.
  CHECK_THAT(run_fit({"--usable-memory", "3200MiB"}).out, StartsWith("B = 95 is the largest that fits"));
}

TEST_CASE("fit says so when no size fits, or when the model sets the limit") {
  const Outcome none = run_fit({"--usable-memory", "16MiB"});
  CHECK(none.status == 1);
  CHECK_THAT(none.out, StartsWith("No size of B fits"));
  const std::string picky = "(self, x):\n  assert 2 <= x.size(0) and x.size(0) <= 37, 'two to 37'\n  return x";
  CHECK(largest({}, picky) == 37);
  CHECK_THAT(run_fit({}, picky).out, ContainsSubstring("The model rejects 38: "));
}

TEST_CASE("fit finds the multiple that a model wants") {
  const Words room{"--usable-memory", "3200MiB", "--headroom", "0%"};
  CHECK(largest(room, "(self, x): return x.view(x.size(0) // 8, 8, 4096, 1024) * 2") == 96);
  CHECK(largest(room, "(self, x): return x.view(x.size(0) // 7, 7, 4096, 1024) * 2") == 98);
}

TEST_CASE("fit needs one name, and a model that takes some size") {
  const std::string two = "(self, x, y): return x * y";
  check_refusal(run_fit({"--input-shape", "Tx1x1"}, two), 2, "--dimension B=SIZE");
  CHECK(run_fit({"--input-shape", "Tx1x1", "--dimension", "T=1"}, two).status == 0);
  check_refusal(run_fit({"--dimension", "B=1"}), 2, "no shape has a dimension");
  check_refusal(run_fit({}, "(self, x): return x.view(7, 11, 3)"), 2, "is invalid for input");
  check_refusal(run_on("fit", save(function("", "x")), {"--input-shape", "Bx0", "--mode", "inference"}), 2,
                "does not grow with B");
  check_refusal(run_fit({"--sweep", "B=1,two"}), 2, "is not a sweep");
  check_refusal(run_fit({"--headroom", "100%"}), 2, "leaves nothing");
}

TEST_CASE("a sweep lists the cards that each size fits on") {
  // 2 x 16 MiB x B is 32 MiB, 125 GiB and 3 TiB.
  const Json rows = Json::parse(run_fit({"--sweep", "B=100000,1,4000", "--json", "-"}).out).at("trials");
  CHECK(rows.at(0).at("cards").size() == usual_cards().size());
  CHECK(rows.at(1).at("cards") == Json{"h200", "b200"});
  CHECK(rows.at(2).at("cards").empty());
}

TEST_CASE("the search needs few trials for any answer") {
  for (const Bytes usable : {1, 2, 15, 16, 17, 1000, 123'456'789}) {
    const SizeSearch found = search(usable);
    CHECK(found.largest == usable);
    CHECK(found.nothing_larger_fits);
    CHECK(found.trials.size() <= 12);
  }
}

TEST_CASE("the search finds a size that fits beyond some that do not") {
  const SizeSearch found = search(100, {94, 95, 96, 98, 99, 100});
  CHECK(found.largest == 97);
  CHECK(found.nothing_larger_fits);
  const SizeSearch unsure = search(100, {93, 94, 95, 96, 97, 98, 99, 100});
  CHECK(unsure.largest == 92);
  CHECK_FALSE(unsure.nothing_larger_fits);
}

}  // namespace
}  // namespace memcast::testing
