// The layouts that a plan may run.
#pragma once

#include <functional>
#include <map>

#include "report/search/plan_report.h"
#include "search/job.h"

namespace memcast {

struct Candidate {
  LayoutValues values;
  Job job;
  bool searches_batch = false;
};

/// By the number of the candidate.
using Results = std::map<std::size_t, PlannedLayout>;

struct Candidates {
  std::vector<Candidate> all;   ///< In the order in which to try them.
  bool take_same_data = false;  ///< Then the bounds of their steps compare as they are.

  /// Why that one need not be run, or nothing. It is asked again after each result.
  std::function<std::string(std::size_t, const Results&)> reason_to_skip = [](std::size_t, const Results&) {
    return "";
  };
};

/// A name of a command, with the texts to try for it.
struct TriedName {
  std::string name;
  std::vector<std::string> texts;
};

/// Reads `TP=1,2,4`. Throws BadInput.
TriedName parse_tried_name(std::string_view text);

/// Every combination. Throws BadInput.
Candidates combinations_of(const std::vector<TriedName>& choices, const Job& job, bool searches_batch);

}  // namespace memcast
