// Stops what cannot be stopped by an exception: code inside LibTorch that spins, swells or crashes.
#pragma once

#include <thread>

#include "support/limits.h"

namespace memcast {

/// Ends the process without its static destructors.
[[noreturn]] void exit_at_once(int status);

/// While one exists, passing the limit on time or on host memory ends the process, with an error and exit code 3.
/// It does nothing in a program that has not called `allow`.
class Watchdog {
 public:
  /// Also makes a crash end the process in the same way. Call it from the main thread.
  static void allow();

  Watchdog(const Limits& limits, Limits::Limit seconds);

 private:
  std::jthread watcher_;
};

}  // namespace memcast
