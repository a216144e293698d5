#include <catch2/catch_test_macros.hpp>

#include "support/bytes.h"
#include "support/errors.h"
#include "support/files.h"
#include "support/text.h"
#include "tests/helpers/scripted.h"

namespace memcast::testing {
namespace {

TEST_CASE("sizes are read in binary and decimal units") {
  CHECK(parse_bytes("4096") == 4096);
  CHECK(parse_bytes("8GiB") == 8'589'934'592);
  CHECK(parse_bytes("500MB") == 500'000'000);
  CHECK(parse_bytes(" 1.5 kib ") == 1536);
  for (const char* text : {"", "GiB", "-1", "8G", "nan", "inf", "1e3", "99999999999TiB"}) {
    INFO(text);
    CHECK_THROWS_AS(parse_bytes(text), BadInput);
  }
}

TEST_CASE("sizes are written in the largest unit that they fill") {
  CHECK(format_bytes(1023) == "1023 B");
  CHECK(format_bytes(1536) == "1.5 KiB");
  CHECK(format_bytes(kGiB - 1) == "1.0 GiB");
}

TEST_CASE("printable text keeps letters of any script, and no control character") {
  CHECK(printable("café 層") == "café 層");
  CHECK(printable("a\x1b\xc2\x9b\xe5") == R"(a\x1b\xc2\x9b\xe5)");
  CHECK(printable("\xed\xa0\x80\xe0\x80\xbc") == R"(\xed\xa0\x80\xe0\x80\xbc)");  // A surrogate, and a long `<`.
}

TEST_CASE("text files are read as Windows saves them too") {
  using namespace std::string_literals;
  const auto read_back = [](const std::string& bytes) {
    write_file(scratch_path("text"), bytes);
    return read_text_file(scratch_path("text"));
  };
  CHECK(read_back("\xef\xbb\xbf{é") == "{é");
  CHECK(read_back("\xff\xfe{\0\xe9\0\x64\x5c\x3d\xd8\x00\xde"s) == "{é層😀");
  CHECK(read_back("\xfe\xff\0{\0\xe9"s) == "{é");
}

TEST_CASE("writing through a link replaces its target") {
  const auto target = scratch_path("target");
  const auto link = scratch_path("link");
  write_file(target, "old");
  std::filesystem::remove(link);
  std::filesystem::create_symlink(target, link);
  write_file(link, "new");
  CHECK(std::filesystem::is_symlink(link));
  CHECK(read_file(target) == "new");
}

}  // namespace
}  // namespace memcast::testing
