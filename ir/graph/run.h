// LibTorch calls markers, kernels and its own callbacks as plain functions. This is how they find the run in progress.
#pragma once

#include <stdexcept>

namespace memcast {

class ModelGuard;
class MarkerListener;
class OpenBranches;

/// A device of memcast's own that stands behind "cuda".
class StandInDevice {};

/// There is one at a time in a process, and not one for each thread: backward has a thread of its own. A part is null
/// while there is none.
struct Run {
  ModelGuard* guard = nullptr;
  MarkerListener* listener = nullptr;
  OpenBranches* branches = nullptr;
  StandInDevice* device = nullptr;
  int call_depth = 0;  ///< Of the marked module calls.
};

inline Run& current_run() {
  static Run run;
  return run;
}

/// Makes its owner that part of the run, for as long as it exists.
template <class Part>
class PartOfRun {
 public:
  PartOfRun(Part* Run::* place, Part* owner) : place_(place) {
    if (current_run().*place != nullptr) throw std::logic_error("only one estimate or measurement can run at a time");
    current_run().*place = owner;
  }
  ~PartOfRun() { current_run().*place_ = nullptr; }
  PartOfRun(const PartOfRun&) = delete;
  PartOfRun& operator=(const PartOfRun&) = delete;

 private:
  Part* Run::* place_;
};

}  // namespace memcast
