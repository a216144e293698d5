#include "support/activity.h"

#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "support/text.h"

namespace memcast {
namespace {

bool is_shown = false;
std::string progress_line;

// A line that wrapped could not be erased. The cursor goes back, so that an abrupt error is written over the line.
void draw() {
  if (is_shown) std::fputs(("\x1b[K\x1b[?7l" + progress_line + "\x1b[?7h\r").c_str(), stderr);
}

}  // namespace

void Activity::show_on_terminal() {
  const char* terminal = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe)
  is_shown = isatty(STDERR_FILENO) != 0 && terminal != nullptr && std::string_view(terminal) != "dumb";
}

void Activity::hide() { is_shown = false; }

Activity::Activity(const std::string& text) : length_before_(progress_line.size()) {
  if (!is_shown) return;
  progress_line += (progress_line.empty() ? "" : ": ") + printable(text);
  draw();
}

Activity::~Activity() {
  if (!is_shown) return;
  progress_line.resize(length_before_);
  draw();
}

}  // namespace memcast
