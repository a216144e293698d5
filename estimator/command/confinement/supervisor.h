// Runs a command under confinement, and leaves no process of it behind, however it or memcast ends.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "estimator/command/confinement/scratch_folder.h"
#include "job/script_options.h"

namespace memcast {

struct Errand {
  std::vector<std::string> words;
  std::map<std::string, std::string> variables;  ///< Over those of this process.
  std::filesystem::path output;                  ///< For both of its streams.
  Permissions permissions;
  std::int64_t seconds = 0;
  std::filesystem::path folder;  ///< To start in, unless it is empty.
};

struct Ending {
  enum class Kind : std::uint8_t { kSignalled, kExited, kTimedOut, kNotStarted, kNotConfined };

  Kind kind = Kind::kSignalled;
  int code = SIGKILL;  ///< The signal, the exit code, or errno.
  bool was_refused_network = false;
};

/// Calls `meanwhile` several times a second.
Ending supervise(const Errand& errand, const ScratchFolder& scratch, const std::function<void()>& meanwhile);

}  // namespace memcast
