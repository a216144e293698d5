// The line that tells someone at a terminal what a long command is doing.
#pragma once

#include <string>

namespace memcast {

/// Names what the main thread does while it exists. Activities nest, and the line is gone when the outermost ends.
/// They do nothing in a program that has not called `show_on_terminal`.
class Activity {
 public:
  /// The line goes to standard error, if that is a terminal which can erase it.
  static void show_on_terminal();

  /// For a fork, whose line would be drawn over its parent's.
  static void hide();

  explicit Activity(const std::string& text);
  ~Activity();
  Activity(const Activity&) = delete;
  Activity& operator=(const Activity&) = delete;

 private:
  std::size_t length_before_;
};

}  // namespace memcast
