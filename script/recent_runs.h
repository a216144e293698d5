#pragma once

#include <deque>

#include "script/launch.h"
#include "search/source.h"

namespace memcast {

/// Runs scripts on the null GPU, and keeps the latest recordings, since a search asks for some again.
class RecentRuns {
 public:
  using Read = std::function<Recording(const CardLog&)>;

  /// Throws BadInput or CannotTell.
  void take(const Script& script, const Job& job, const Source::Take& take, const Read& read);

 private:
  using Recordings = std::vector<std::shared_ptr<const Recording>>;

  Recordings run(const Script& script, const Job& job, const Read& read);

  WarmStart warm_;
  std::deque<std::pair<std::string, Recordings>> latest_;
  std::vector<BadInput> failures_;
  bool has_worked_ = false;
  std::map<std::string, std::string> values_;  ///< With which it has failed or worked.
};

}  // namespace memcast
