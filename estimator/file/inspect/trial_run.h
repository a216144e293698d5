#pragma once

#include <string>
#include <utility>
#include <vector>

#include "estimator/file/file_source.h"

namespace memcast {

struct TrialRun {
  std::vector<std::pair<std::string, std::string>> findings;  ///< Each with its label.
  std::vector<std::string> options;                           ///< What to add to the job, for it to run so.
};

/// Tries the job's inputs or, if it has none, the file's examples or some guesses: in its mode, and then in inference.
/// Throws BadInput if the job's own inputs fail in both.
TrialRun try_to_run(const FileSource& source, const Job& job);

}  // namespace memcast
