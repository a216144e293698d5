// From the recorder's log to a profile, with no Python and no LibTorch.
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

#include <random>
#include <sstream>

#include "analysis/analyse.h"
#include "report/profile/profile_file.h"
#include "report/render.h"
#include "script/launch.h"
#include "script/log/cards_in_log.h"
#include "script/log/folding.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace memcast {
namespace {

std::string sample_log() { return read_text_file(MEMCAST_SOURCE_DIR "/tests/script/script.log"); }

Profile profile_of_log(const std::string& text, const Room& room = {}, int card = 0) {
  const Job job;
  return analyse(recording_of({{}, log_of_card(Log(text), card)}, {{"python", "train.py"}}, job), job.card, {}, room);
}

std::string with_other_block(std::string text) { return text.replace(text.find("block 1 1024"), 12, "block 1 2048"); }

TEST_CASE("a log gives phases, roles and source lines, and a pool for each stream") {
  const Profile profile = profile_of_log(sample_log());
  CHECK(profile.peak.allocated == 4096 + 1024 + 4096);
  CHECK(profile.peak.reserved == 2 * (2 * kMiB));
  CHECK(describe(profile.peak.place) == "step 1, backward of (model)");
  CHECK(profile.course.steps_run == 1);
  REQUIRE(profile.alive_at_peak.size() == 3);
  CHECK(profile.alive_at_peak[1].made_by == "gradient of weight");
  CHECK(profile.alive_at_peak[1].source == "train.py:7");
  CHECK(profile.alive_at_peak[2].category == Category::kActivations);
  CHECK(render_json(parse_profile(render_json(profile), "stored")) == render_json(profile));
}

TEST_CASE("PyTorch's own figure wins over the allocator model's") {
  CHECK(profile_of_log(with_other_block(sample_log())).peak.allocated == 4096 + 2048 + 4096);
}

TEST_CASE("a full card is approximate only where the allocator model differs from PyTorch") {
  const Room small{.usable = 3 * kMiB};
  CHECK(profile_of_log(sample_log(), small).confidence() == Confidence::kExact);
  CHECK(profile_of_log(with_other_block(sample_log()), small).confidence() == Confidence::kApproximate);
}

TEST_CASE("a script on a release that was never recorded is approximate, unless it was measured") {
  const auto confidence_with = [](const std::string& texts, const std::string& facts) {
    return profile_of_log("text torch\n" + texts + "fact 0 1\n" + facts + "allocate 512 0 0\n").confidence();
  };
  CHECK(confidence_with("text 2.16.1+cu132\n", "") == Confidence::kExact);
  CHECK(confidence_with("text 2.99.0\n", "") == Confidence::kApproximate);
  CHECK(confidence_with("text 2.99.0\ntext card\n", "fact 2 2\n") == Confidence::kExact);
}

TEST_CASE("each card of a log has its own storages") {
  const std::string log =
      "reserved 2097152 1\nallocate 512 0 1\nreserved 2097152 0\nallocate 1024 0 0\nallocate 2048 0 1\nrelease "
      "0\nallocate 1536 0 1\n";
  CHECK(cards_in(Log(log)) == std::set{0, 1});
  CHECK(profile_of_log(log, {}, 0).peak.allocated == 1024);
  CHECK(profile_of_log(log, {}, 1).peak.allocated == 2048 + 1536);
}

TEST_CASE("the block of cuDNN's search is in no peak, and a workspace is") {
  const Profile profile = profile_of_log(
      "reserved 20971520 0\nallocate 20971520 0 0\n"
      "reserved 125829120 0\nsearch 104857600 0\nreserved 20971520 0\n"
      "reserved 62914560 0\nallocate 41943040 0 0\nworkspace 1 7 0 0 0\nrelease 1\n");
  const Peak& peak = profile.peak;
  CHECK(std::tuple(peak.allocated, peak.reserved, peak.cudnn_search) == std::tuple(60 * kMiB, 60 * kMiB, 120 * kMiB));
  CHECK(profile.alive_at_peak.at(0).category == Category::kWorkspaces);
}

TEST_CASE("a held block is active, and a full card waits for it") {
  const std::string log =
      "reserved 20971520 0\nallocate 20971520 0 0\nrelease 0\nheld 0\nreserved 41943040 0\nallocate 20971520 0 "
      "0\nreusable 0\n";
  const Peak peak = profile_of_log(log).peak;
  CHECK(std::tuple(peak.allocated, peak.active, peak.reserved) == std::tuple(20 * kMiB, 40 * kMiB, 40 * kMiB));
  const Profile full = profile_of_log(log, {.usable = 30 * kMiB});
  CHECK(std::tuple(full.fits(), full.malloc_retries, full.peak.active) == std::tuple(true, 1, 20 * kMiB));
}

/// Later releases add fields. Each value of the file must be written again as it was.
void check_opens_whole(const std::string& file) {
  const Json written = Json::parse(render_json(read_profile(file))).flatten();
  const Json stored = Json::parse(read_text_file(file)).flatten();
  for (const auto& [path, value] : stored.items()) CHECK(written.value(path, Json("lost " + path)) == value);
}

TEST_CASE("stored profiles with findings and stacks open whole") {
  check_opens_whole(MEMCAST_SOURCE_DIR "/tests/samples/findings_v1.json");
  check_opens_whole(MEMCAST_SOURCE_DIR "/tests/samples/snapshot_v1.json");
}

TEST_CASE("a stored profile of several ranks opens whole") {
  const std::string file = MEMCAST_SOURCE_DIR "/tests/samples/ranks_v1.json";
  CHECK(read_profile(file).ranks.size() == 2);
  check_opens_whole(file);
}

TEST_CASE("a stored profile of a shortened script opens whole") {
  const std::string file = MEMCAST_SOURCE_DIR "/tests/samples/shortened_v1.json";
  const Profile profile = read_profile(file);
  CHECK(profile.setup.assumes_steady);
  CHECK(profile.course.late_work == std::vector<LateWork>{{"train.py:9", 500}});
  check_opens_whole(file);
}

TEST_CASE("a log with lines lost, repeated or changed is refused, or gives parts that sum to its peak") {
  const std::string text = sample_log();
  const std::vector<std::string_view> lines = split(text, '\n');
  std::mt19937 random(12);  // NOLINT(bugprone-random-generator-seed)
  int accepted = 0;
  for (int round = 0; round < 2000; ++round) {
    std::string changed;
    for (const std::string_view line : lines) {
      if (random() % 40 != 0) changed += std::string(random() % 40 == 0 ? lines[random() % lines.size()] : line) + '\n';
    }
    changed[random() % changed.size()] = static_cast<char>('0' + (random() % 10));
    try {
      const Profile profile = profile_of_log(changed);
      Bytes sum = 0;
      for (const LiveTensor& tensor : profile.alive_at_peak) sum += tensor.bytes;
      REQUIRE(sum == profile.peak.allocated);
      ++accepted;
    } catch (const CannotTell&) {
      continue;
    }
  }
  CHECK(accepted > 20);
}

/// Each step keeps a loss until the next. Some take more than others, and some keep memory for good.
std::string log_of_steps(std::mt19937& random, int steps) {
  std::string text = "text weight\nallocate 4096 0 0\nallocate 512 0 0\n";
  int storages = 2;
  for (int step = 0, loss = 1; step < steps; ++step) {
    const int activation = storages++;
    text += fmt::format("allocate {} 0 0\nallocate 512 0 0\nrelease {}\n",
                        random() % 9 == 0 ? 512 * (1 + (random() % 99)) : 1024, loss);
    loss = storages++;
    if (random() % 15 == 0) text += fmt::format("allocate 2048 0 0\noutput {}\n", storages++);
    text += fmt::format("begin 2\noperator 0 1 0 0 {0}\nreturn -1 0 {1}\nrelease {0}\nend 2\nbegin 3\nend 3\n",
                        activation, step);
  }
  return text;
}

TEST_CASE("folding a log's repeated steps changes neither its peak nor its count of steps") {
  std::mt19937 random(19);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 200; ++round) {
    const std::string text = log_of_steps(random, 60);
    std::istringstream stream(text + "allocate 99");
    const std::string folded = fold_repeated_steps(stream, 0);
    const Profile whole = profile_of_log(text);
    const Profile brief = profile_of_log(folded);
    REQUIRE(folded.size() < text.size());
    REQUIRE(brief.peak.allocated == whole.peak.allocated);
    REQUIRE(brief.phases.back().end_allocated == whole.phases.back().end_allocated);
    REQUIRE(std::pair(brief.course.steps_run, brief.phases.back().step) == std::pair(60, 60));
  }
}

TEST_CASE("assumptions of one kind share a line, the gravest come first, and five are shown") {
  std::vector<Assumption> all{{.confidence = Confidence::kUpperBound, .text = "bounded", .source = "a.py:1"}};
  for (int line = 1; line <= 6; ++line) all.push_back({.text = "doubted", .source = fmt::format("b.py:{}", line)});
  CHECK(describe_in_short(all) ==
        std::vector<std::string>{"b.py:1: doubted (also at b.py:2, b.py:3 and 3 more)", "a.py:1: bounded"});
  for (int kind = 0; kind < 6; ++kind) all.push_back({.text = std::to_string(kind)});
  CHECK(describe_in_short(all).size() == 5);
  CHECK(describe_in_short(all).back() == "3. The JSON has 3 more of other kinds");
}

}  // namespace
}  // namespace memcast
