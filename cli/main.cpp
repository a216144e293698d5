#include <unistd.h>

#include <csignal>
#include <iostream>
#include <span>

#include "cli/run.h"
#include "support/activity.h"
#include "support/process/watchdog.h"

namespace {

// Passing `ulimit -f` is then an error of writing. LibTorch's OpenMP writes a file as it loads, so this comes first.
void ignore_file_size_signal() { std::signal(SIGXFSZ, SIG_IGN); }
[[gnu::section(".preinit_array"), gnu::used]] constexpr auto kIgnoreSignalFirst = &ignore_file_size_signal;

}  // namespace

int main(int argc, char** argv) {
  memcast::Watchdog::allow();
  memcast::Activity::show_on_terminal();
  const std::span words(argv, static_cast<std::size_t>(argc));
  const int status = memcast::cli::run(
      {words.begin() + 1, words.end()},
      {.out = std::cout, .err = std::cerr, .colour = memcast::cli::choose_colour(isatty(STDOUT_FILENO) != 0)});
  // LibTorch's static destructors take a tenth of a second to unregister its operators.
  memcast::exit_at_once(status);
}
