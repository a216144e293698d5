#include "snapshot/error_text.h"

#include <catch2/catch_test_macros.hpp>
#include <fmt/format.h>

#include <random>

#include "support/text.h"

namespace memcast {
namespace {

using enum MemoryError::Trouble;

struct Gibibytes {
  double requested = 1;
  double free = 0.5;
  double own = 79.5;
  double allocated = 78;
  double unused = 0.25;
};

/// As PyTorch words it since 2.1, for a card of 80 GiB.
std::string message_of(const Gibibytes& sizes, std::string_view allowed = "") {
  return fmt::format(
      "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate {:.2f} GiB. GPU 0 has a total capacity of 80.00 "
      "GiB of which {:.2f} GiB is free. Including non-PyTorch memory, this process has {:.2f} GiB memory in use. {}Of "
      "the allocated memory {:.2f} GiB is allocated by PyTorch, and {:.2f} GiB is reserved by PyTorch but unallocated.",
      sizes.requested, sizes.free, sizes.own, allowed, sizes.allocated, sizes.unused);
}

MemoryError error_in(std::string_view text) {
  const auto error = find_memory_error(text);
  REQUIRE(error);
  return error.value_or(MemoryError());
}

TEST_CASE("the figures of an error tell which kind of trouble it is") {
  CHECK(error_in(message_of({})).trouble() == kFull);
  CHECK(error_in(message_of({.free = 50, .allocated = 20})).trouble() == kHadRoom);
  CHECK(
      contains(render_json(error_in(message_of({.allocated = 75, .unused = 3.5}))), "Expandable segments may just do"));
  CHECK(error_in(message_of({.requested = 200})).trouble() == kLargeRequest);
  CHECK(error_in(message_of({.allocated = 60, .unused = 18})).trouble() == kFragmentation);
  CHECK(error_in(message_of({.own = 21, .allocated = 20})).trouble() == kOtherProcesses);
  CHECK(error_in(message_of({.allocated = 20})).trouble() == kOutsidePyTorch);
  CHECK(error_in(message_of({.free = 39, .own = 41, .allocated = 39.5}, "40.00 GiB allowed; ")).trouble() ==
        kMemoryFraction);
  CHECK(error_in("RuntimeError: CUDA error: out of memory").trouble() == kOutsideAllocator);
  CHECK(error_in("CUDA out of memory. Tried to allocate 20.00 MiB").trouble() == kUnknown);
  CHECK_FALSE(find_memory_error("Tried to open a file"));
}

TEST_CASE("the wording before PyTorch 2.1 is read too") {
  const MemoryError error = error_in(
      "CUDA out of memory. Tried to allocate 512.00 MiB (GPU 0; 8.00 GiB total capacity; 4.00 GiB already allocated; 0 "
      "bytes free; 7.00 GiB reserved in total by PyTorch)");
  CHECK(error.requested == 512 * kMiB);
  CHECK(error.unused == 3 * kGiB);
  CHECK(error.trouble() == kFragmentation);
}

TEST_CASE("a traceback gives the user's last line") {
  CHECK(error_in("  File \"/home/a/train.py\", line 12, in <module>\n"
                 "  File \"/usr/lib/python3/site-packages/torch/nn/modules/linear.py\", line 125, in forward\n" +
                 message_of({}))
            .source == "train.py:12");
}

TEST_CASE("an error gives the same figures however its lines are broken, and any part of it is read safely") {
  std::mt19937_64 engine{20'261'231};  // NOLINT(bugprone-random-generator-seed): a failure must come again.
  const std::vector<std::string_view> breaks{"\n", "\r\n", "\n[rank3]: ", " │\n│ ", "\n> ", "  ", "\x1b[0m "};
  for (int round = 0; round < 50; ++round) {
    const auto quarters = static_cast<Bytes>(engine() % 300);
    const std::string clean = message_of({.allocated = static_cast<double>(quarters) / 4});
    std::string text;
    for (const std::string_view word : split(clean, ' '))
      (text += word) += engine() % 6 == 0 ? breaks[engine() % breaks.size()] : " ";
    INFO(text);
    const MemoryError error = error_in(text);
    CHECK(error.allocated == quarters * kGiB / 4);
    CHECK(error.requested == kGiB);
    CHECK(error.unused == kGiB / 4);
    if (const auto cut = find_memory_error(text.substr(0, engine() % text.size())))
      CHECK(cut->requested.value_or(kGiB) == kGiB);
  }
}

}  // namespace
}  // namespace memcast
