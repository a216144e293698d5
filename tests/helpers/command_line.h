// Runs memcast's command line inside the test's process.
#pragma once

#include <catch2/matchers/catch_matchers_string.hpp>

#include <filesystem>
#include <string>
#include <vector>

namespace memcast::testing {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using Words = std::vector<std::string>;

struct Outcome {
  int status = 0;
  std::string out;
  std::string err;
};

Outcome run(const Words& words);
Outcome run_on(const std::string& command, const std::filesystem::path& file, Words options);

/// A refusal is its cause and the next step, and nothing else.
void check_refusal(const Outcome& outcome, int status, const std::string& cause);

std::string single_spaced(const std::string& text);

/// Writes a file of the running test's own, and returns its path.
std::string scratch_file(const std::string& name, const std::string& contents);

}  // namespace memcast::testing
