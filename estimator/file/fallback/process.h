// A Python with a CUDA build of PyTorch on the null GPU, which runs single kernels and says what they allocated.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>

#include "hardware/cards.h"
#include "support/errors.h"
#include "support/json.h"
#include "support/limits.h"
#include "support/process/lines.h"

namespace memcast::fallback {

class Process {
 public:
  /// A search asks about the same calls again and again, so each card's process lasts. The first question starts it.
  static Process& of(const Card& card);

  Process(std::string python, Card card) : python_(std::move(python)), card_(std::move(card)) {}

  /// The answer lasts as long as the process. Its work adds to `seconds_spent`, which `limits` bound.
  /// Throws CannotTell, whose cause can follow "and".
  const Json& ask(const Json& question, const Limits& limits, double& seconds_spent);

 private:
  void start();
  std::optional<Json> receive();

  /// Returns the signal that ended it, or zero.
  int reap();

  std::string python_;
  Card card_;
  pid_t child_ = 0;
  Connection connection_;
  std::optional<CannotTell> absence_;  ///< Why it cannot be started.
  std::map<std::string, Json> answers_;
};

}  // namespace memcast::fallback
