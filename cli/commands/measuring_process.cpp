#include "cli/commands/measuring_process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "cli/common/command_line.h"
#include "report/render.h"
#include "support/errors.h"
#include "support/text.h"

namespace memcast::cli {
namespace {

constexpr const char* kHowToBuild =
    "`make cuda` builds it. docs/contributing/building.md shows how to do so with CMake.";

struct Ending {
  int status = 0;
  std::string output;
};

std::string find_executable() {
  std::string path = environment_variable("MEMCAST_MEASURE");
  if (path.empty()) path = std::filesystem::read_symlink("/proc/self/exe").replace_filename("memcast-measure").string();
  if (access(path.c_str(), X_OK) != 0) {
    throw BadInput(fmt::format("there is no CUDA build: measuring needs {}", path), kHowToBuild);
  }
  return path;
}

Ending run_to_end(std::vector<std::string> words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  std::array<int, 2> pipe_ends{};
  if (pipe2(pipe_ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category());
  const auto [from_child, to_parent] = pipe_ends;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, to_parent, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, pointers.front(), &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(to_parent);

  Ending ending;
  std::array<char, 65536> chunk{};
  for (ssize_t count = 0; (count = read(from_child, chunk.data(), chunk.size())) > 0;) {
    ending.output.append(chunk.data(), static_cast<std::size_t>(count));
  }
  close(from_child);
  if (error != 0) {
    throw BadInput(fmt::format("cannot start {}: {}", words.front(), std::generic_category().message(error)),
                   kHowToBuild);
  }
  waitpid(child, &ending.status, 0);
  return ending;
}

}  // namespace

Profile measure_in_process_of_its_own(const std::string& model, std::vector<std::string> options) {
  options.insert(options.begin(), find_executable());
  options.insert(options.end(), {"--", model});
  const auto [status, output] = run_to_end(std::move(options));
  if (WIFSIGNALED(status)) {
    throw CannotTell(
        fmt::format("the measuring process was ended by signal {}", WTERMSIG(status)),
        "It reads the whole model into host memory. Check that there is room, and that the file is whole.");
  }
  const int code = WEXITSTATUS(status);
  if (code == kBadInput || code == kCannotTell) exit_with(code);
  if (code != kDone) {
    throw BadInput(fmt::format("the CUDA build does not start here (exit code {})", code),
                   "Check that its libraries are still in place. `make cuda` builds it again.");
  }
  return parse_profile(output, "the measuring process's output");
}

}  // namespace memcast::cli
