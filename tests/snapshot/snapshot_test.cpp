#include "snapshot/snapshot.h"

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <algorithm>
#include <fstream>
#include <random>
#include <sstream>

#include "snapshot/to_profile.h"
#include "support/errors.h"

namespace memcast {
namespace {

using Catch::Matchers::ContainsSubstring;
using Action = Snapshot::Action;

Snapshot read(const std::string& bytes) {
  std::istringstream in(bytes);
  return read_snapshot(in, "the file");
}

std::mt19937_64 seeded() { return std::mt19937_64(20'261'231); }  // NOLINT(*-seed): a failure must come again.

/// Each block has a segment of its own, which goes with it. The second is the largest sum of live blocks.
std::pair<Snapshot, Bytes> random_history(std::mt19937_64& engine) {
  Snapshot snapshot{
      .cards = {{}}, .frames = {{"train.py", 7, "main"}, {"model.py", 9, "é\"f"}}, .stacks = {{}, {0}, {1, 0}}};
  auto& [events, segments] = snapshot.cards[0];
  Bytes live = 0;
  Bytes peak = 0;
  for (Snapshot::Address count = 1; count <= 40; ++count) {
    const Snapshot::Block block{count << 40U, static_cast<Bytes>(10 + (engine() % 5000)) * 2 * kMiB, 0,
                                1 + (engine() % 2)};
    for (const auto action : {Action::kAddSegment, Action::kAllocate})
      events.push_back({.action = action, .address = block.address, .bytes = block.bytes, .stack = block.stack});
    segments.push_back({.address = block.address, .bytes = block.bytes, .blocks = {block}});
    peak = std::max(peak, live += block.bytes);
    if (engine() % 2 == 0) continue;
    const auto gone = segments.begin() + static_cast<std::ptrdiff_t>(engine() % segments.size());
    for (const auto action : {Action::kRelease, Action::kReusable, Action::kRemoveSegment})
      events.push_back({.action = action, .address = gone->address, .bytes = gone->bytes});
    live -= gone->bytes;
    segments.erase(gone);
  }
  return {snapshot, peak};
}

TEST_CASE("a history that is written and read again has the peak of its blocks") {
  auto engine = seeded();
  for (int round = 0; round < 20; ++round) {
    const auto [snapshot, peak] = random_history(engine);
    const Profile profile = profile_of(read(to_pickle(snapshot)), "the file");
    CHECK(profile.peak.allocated == peak);
    CHECK(profile.peak.reserved == peak);
    Bytes by_line = 0;
    for (const auto& [lines, bytes] : peak_by_line(profile)) by_line += bytes;
    CHECK(by_line == peak);
  }
}

TEST_CASE("a history that has lost its oldest events counts what was alive by then, and says so") {
  auto engine = seeded();
  auto [snapshot, peak] = random_history(engine);
  std::vector<Snapshot::Event>& events = snapshot.cards[0].events;
  events.erase(events.begin(), events.begin() + 2);
  const Profile profile = profile_of(snapshot, "the file");
  CHECK(profile.peak.allocated == peak);
  CHECK_THAT(profile.warnings.at(0), ContainsSubstring("starts after the job did"));
}

TEST_CASE("a damaged snapshot is read or refused, and nothing else") {
  std::ostringstream sample;
  sample << std::ifstream(MEMCAST_SOURCE_DIR "/tests/samples/snapshot.pickle", std::ios::binary).rdbuf();
  auto engine = seeded();
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::string bytes = sample.str();
    bytes[engine() % bytes.size()] = static_cast<char>(engine());
    try {
      const Profile profile = profile_of(read(bytes), "the file");
      CHECK(profile.peak.allocated >= 0);
    } catch (const BadInput&) {
      ++refused;
    }
    CHECK_THROWS_WITH(read(sample.str().substr(0, engine() % bytes.size())), ContainsSubstring("cut short"));
  }
  CHECK(refused > 0);
  CHECK(refused < 300);
}

TEST_CASE("a pickle that names code is refused") {
  CHECK_THROWS_WITH(read("\x80\x02"
                         "cbuiltins\nprint\n)R."),
                    ContainsSubstring("names Python code"));
}

}  // namespace
}  // namespace memcast
