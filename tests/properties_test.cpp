// What must hold for any input, tried on many that a fixed seed draws.
#include <boost/crc.hpp>
#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <random>

#include "analysis/allocator/caching_allocator.h"
#include "hardware/card_choice.h"
#include "ir/archive/private_paths.h"
#include "ir/archive/sparse_archive.h"
#include "ir/archive/sparse_file.h"
#include "ir/archive/zip_directory.h"
#include "ir/inputs/input_spec.h"
#include "ir/passes/recorded_names.h"
#include "ir/program/python_differences.h"
#include "report/render.h"

namespace memcast {
namespace {

constexpr int kRounds = 500;

class Dice {
 public:
  std::int64_t below(std::int64_t end) {
    return static_cast<std::int64_t>(engine_() % static_cast<std::uint64_t>(end));
  }
  bool coin() { return below(2) == 1; }

  /// Small and large ones are equally likely.
  std::int64_t size(int most_bits) { return below(std::int64_t{2} << below(most_bits)); }

  std::string pick(const std::vector<std::string>& choices) {
    return choices[static_cast<std::size_t>(below(std::ssize(choices)))];
  }

  std::string text(const std::vector<std::string>& pieces = {"a", "0", ".", "\"", "\\", "\n", "é", "層", "<"}) {
    std::string joined;
    for (auto count = below(8); count > 0; --count) joined += pick(pieces);
    return joined;
  }

 private:
  std::mt19937_64 engine_{20'240'229};  // NOLINT(bugprone-random-generator-seed): a failure must come again.
};

template <class Enum>
Enum any(Dice& dice) {
  return static_cast<Enum>(dice.below(std::ssize(names_of(Enum{}))));
}

Profile random_profile(Dice& dice) {
  const auto bytes = [&] { return dice.size(44); };
  const auto module = [&] { return dice.coin() ? std::optional(dice.text()) : std::nullopt; };
  const auto place = [&] {
    return Place{static_cast<int>(dice.below(9)), 0, any<Phase>(dice), module(), static_cast<int>(dice.below(9))};
  };
  Profile profile{.warnings = {dice.text()},
                  .setup = {.model = dice.text(),
                            .dtype = module(),
                            .total_bytes = bytes(),
                            .inputs = {{dice.text(), {bytes()}, "bool", dice.coin(), 0.1}},
                            .arguments = {{dice.text(), dice.text(), dice.coin()}}},
                  .peak = {bytes(), bytes(), bytes(), bytes(), bytes(), bytes(), place(), dice.text()}};
  if (dice.coin()) profile.out_of_memory = {place(), dice.text(), bytes(), bytes(), bytes(), bytes()};
  if (dice.coin()) {
    profile.measurement = {.device = {.name = dice.text(), .is_null_gpu = dice.coin()},
                           .steps = {{1, bytes(), bytes(), bytes()}}};
  }
  for (auto count = dice.below(4); count > 0; --count) {
    profile.assumptions.push_back({any<Confidence>(dice), dice.text(), module(), dice.text()});
    profile.phases.push_back({1, Phase::kBackward, bytes(), bytes(), bytes()});
    profile.curve.push_back({place(),
                             any<Edge>(dice),
                             bytes(),
                             bytes(),
                             bytes(),
                             bytes(),
                             bytes(),
                             {bytes(), 0, bytes()},
                             static_cast<double>(bytes()) / 7});
    profile.modules.push_back({dice.text(), 1, dice.text(), dice.coin(), bytes(), bytes(), bytes(), bytes(), bytes()});
    profile.alive_at_peak.push_back(
        {bytes(), any<Category>(dice), module(), {bytes()}, "int8", dice.text(), dice.text()});
  }
  return profile;
}

TEST_CASE("any shape is read back from any of its spellings") {
  Dice dice;
  for (int round = 0; round < kRounds; ++round) {
    std::vector<std::int64_t> shape(static_cast<std::size_t>(1 + dice.below(5)));
    for (std::int64_t& size : shape) size = dice.size(10);
    const std::string sizes = fmt::to_string(fmt::join(shape, dice.pick({"x", "X", "×", ",", ", ", " x "})));
    const std::string text =
        fmt::format(fmt::runtime(dice.pick({"{}", "[{}]", "({})", " {} :long", "{}:ones"})), sizes);
    INFO(text);
    REQUIRE(parse_input_spec(text).shape == shape);
  }
}

TEST_CASE("any description is of a card with room, or is refused") {
  Dice dice;
  int accepted = 0;
  for (int round = 0; round < kRounds; ++round) {
    const std::string text =
        fmt::format("capability={},multiprocessors={},memory={}{}", dice.pick({"8.6", "12.0", "86", ""}), dice.size(14),
                    dice.size(44), dice.text({"GiB", ",", "=", "context=", "9", " "}));
    try {
      const Card card = choose_card(text);
      REQUIRE((card.multiprocessors > 0 && card.context >= 0 && card.context < card.total && card.total <= kMostBytes));
      ++accepted;
    } catch (const BadInput& error) {
      REQUIRE_FALSE(std::string(error.next_step()).empty());
    }
  }
  REQUIRE(accepted > 0);
}

TEST_CASE("any text is a shape that can be counted, or is refused") {
  Dice dice;
  int accepted = 0;
  for (int round = 0; round < 4 * kRounds; ++round) {
    const std::string text = dice.text({"8", "0", "999999999", "x", "x", "×", ",", "[", "]", ":", "-", " ", "long"});
    try {
      double elements = 1;
      for (const std::int64_t size : parse_input_spec(text).shape) elements *= static_cast<double>(size);
      REQUIRE((elements >= 0 && elements * 16 <= static_cast<double>(kMostBytes)));
      ++accepted;
    } catch (const BadInput& error) {
      REQUIRE_FALSE(error.next_step().empty());
    }
  }
  REQUIRE(accepted > 20);
}

TEST_CASE("any size is read back exactly, and from its short form within the rounding") {
  Dice dice;
  for (int round = 0; round < kRounds; ++round) {
    const Bytes bytes = dice.size(48);
    REQUIRE(parse_bytes(std::to_string(bytes)) == bytes);
    REQUIRE(std::abs(parse_bytes(format_bytes(bytes)) - bytes) <= (bytes / 20) + 1);
    REQUIRE(parse_bytes(fmt::format("{}MiB", bytes / kMiB)) == bytes / kMiB * kMiB);
  }
}

TEST_CASE("any profile is read back from its JSON") {
  Dice dice;
  for (int round = 0; round < kRounds / 5; ++round) {
    const Profile profile = random_profile(dice);
    const Profile read = parse_profile(render_json(profile), "the JSON");
    REQUIRE(render_json(read) == render_json(profile));
    REQUIRE(render_terminal(read, Colour::kOff) == render_terminal(profile, Colour::kOff));
    REQUIRE(render_csv(read) == render_csv(profile));
  }
}

TEST_CASE("any part of a sparse file is read back") {
  Dice dice;
  for (int round = 0; round < kRounds; ++round) {
    SparseFile file;
    std::string whole;
    for (auto count = dice.below(5); count > 0; --count) {
      whole.append(static_cast<std::size_t>(1 + dice.below(9)), '\0');
      whole += file.extents[whole.size()] = dice.text();
    }
    file.size = whole.size();
    const auto offset = static_cast<std::size_t>(dice.below(std::ssize(whole) + 1));
    std::string part(static_cast<std::size_t>(dice.below(std::ssize(whole.substr(offset)) + 1)), '\0');
    parse_sparse_file(serialize(file), "the file").copy_extents(offset, part);
    REQUIRE(part == whole.substr(offset, part.size()));
  }
}

TEST_CASE("the allocator's blocks never overlap, and its counters add up") {
  constexpr Bytes kCapacity = 512 * kMiB;
  Dice dice;
  CachingAllocator allocator(kCapacity);
  std::map<CachingAllocator::Address, Bytes> live;
  Bytes total = 0;
  for (int round = 0; round < 20 * kRounds; ++round) {
    const Bytes request = 1 + dice.size(27);
    const auto address = dice.below(100) < 55 ? allocator.allocate(request) : std::nullopt;
    if (address) {
      const Bytes size = allocator.block_size(*address);
      REQUIRE((size % 512 == 0 && size >= request && size <= round_to_block(request) + kMiB));
      const auto [block, is_new] = live.emplace(*address, size);
      REQUIRE(is_new);
      REQUIRE((block == live.begin() || std::prev(block)->first + std::prev(block)->second <= *address));
      REQUIRE((std::next(block) == live.end() || *address + size <= std::next(block)->first));
      total += size;
    } else if (!live.empty()) {
      const auto block = live.extract(std::next(live.begin(), dice.below(std::ssize(live))));
      allocator.release(block.key());
      total -= block.mapped();
    }
    REQUIRE(allocator.allocated() == total);
    REQUIRE((total <= allocator.reserved() && allocator.reserved() <= kCapacity));
  }
  REQUIRE(allocator.retries() > 0);

  // Once all is released every segment has merged, so all can go back to make room for one block.
  for (const auto& [address, size] : live) allocator.release(address);
  REQUIRE(allocator.allocate(kCapacity).has_value());
}

TEST_CASE("a ZIP directory gives each record's checksum, also past four gibibytes") {
  Dice dice;
  for (int round = 0; round < kRounds / 10; ++round) {
    SparseArchiveWriter writer;
    ZipDirectory written;
    for (auto count = dice.below(8); count > 0; --count) {
      const std::string name = fmt::format("{}{}", count, dice.text({"a", "/b", "é"}));
      const std::string contents = "more than a few bytes" + dice.text();
      boost::crc_32_type checksum;
      checksum.process_bytes(contents.data(), contents.size());
      ZipEntry& entry = written["archive/" + name];
      if (dice.coin()) entry = {checksum.checksum(), dice.coin()};
      entry.checksum == 0 ? writer.add_hole(name, static_cast<std::size_t>(dice.size(36)) + 1)
                          : writer.add(name, contents, entry.is_compressed);
    }
    const SparseFile file = writer.finish();
    const ZipDirectory read = read_zip_directory(file.size, [&](std::uint64_t offset, std::size_t most) {
                                std::string bytes(std::min<std::uint64_t>(most, file.size - offset), '\0');
                                file.copy_extents(offset, bytes);
                                return bytes;
                              }).value_or(ZipDirectory());
    for (const auto& [name, entry] : written) REQUIRE(read.at(name) == entry);
  }
}

TEST_CASE("a source line loses its folders, and nothing else") {
  Dice dice;
  for (int round = 0; round < kRounds; ++round) {
    const std::string folders =
        dice.pick({"/home/", "C:\\Users\\", "../"}) + dice.text({"eve", " ", "(2)", "/", "é"}) + '/';
    const char* pattern = dice.coin() ? "{}m.py(7): forward\n" : "  File \"{}m.py\", line 7, in forward\n    a / b";
    REQUIRE(without_folders(fmt::format(fmt::runtime(pattern), folders)) ==
            fmt::format(fmt::runtime(pattern), std::string(folders.size(), '/')));
    REQUIRE(without_folders(folders + "torch/nn/m.py").ends_with("///torch/m.py"));
  }
}

TEST_CASE("a line of Python shows the names that it binds and the arguments that it passes") {
  Dice dice;
  for (int round = 0; round < kRounds; ++round) {
    const std::string names = dice.pick({"x", "out_1", "a, b"});
    std::vector<std::string> arguments(static_cast<std::size_t>(dice.below(6)) + 1);
    for (std::string& argument : arguments) argument = dice.pick({"x", "x.detach() * 2", "mask=f(y)", "a == b"});
    const std::string call = fmt::format("self.block({})", fmt::join(arguments, ", "));
    REQUIRE(assigned_names(fmt::format("{} = {}", names, call)) == names);
    REQUIRE(assigned_names("return " + call).empty());
    REQUIRE(most_arguments_in(call) == arguments.size());
    REQUIRE_FALSE(most_arguments_in(call.substr(0, call.size() - 1)));
    REQUIRE_FALSE(most_arguments_in("f(x, *" + call + ")"));
  }
}

}  // namespace
}  // namespace memcast
