#include "tests/helpers/command_line.h"

#include <catch2/catch_test_macros.hpp>

#include <algorithm>
#include <sstream>

#include "cli/run.h"
#include "support/files.h"
#include "tests/helpers/scripted.h"

namespace memcast::testing {

Outcome run(const Words& words) {
  std::ostringstream out;
  std::ostringstream err;
  const int status = cli::run(words, {out, err});
  return {status, out.str(), err.str()};
}

Outcome run_on(const std::string& command, const std::filesystem::path& file, Words options) {
  options.insert(options.begin(), {command, file.string()});
  return run(options);
}

void check_refusal(const Outcome& outcome, int status, const std::string& cause) {
  CHECK(outcome.status == status);
  CHECK(outcome.out.empty());
  CHECK_THAT(outcome.err, ContainsSubstring(cause));
  CHECK(std::ranges::count(outcome.err, '\n') == 2);
}

std::string single_spaced(const std::string& text) {
  std::string spaced;
  std::ranges::unique_copy(text, std::back_inserter(spaced), [](char a, char b) { return a == ' ' && b == ' '; });
  return spaced;
}

std::string scratch_file(const std::string& name, const std::string& contents) {
  write_file(scratch_path(name), contents);
  return scratch_path(name).string();
}

}  // namespace memcast::testing
