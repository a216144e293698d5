// Runs the candidates, and ranks those that fit by their counted work.
#pragma once

#include "hardware/rates.h"
#include "search/plan/candidates.h"
#include "search/source.h"

namespace memcast {

struct PlanRequest {
  std::string job;
  Candidates candidates;
  Rates rates;
  std::size_t most_at_once = 1;
  OpenSource open;
  std::function<std::string(const Job&)> command_of;  ///< The `estimate` that repeats it.
  std::function<void(const PlannedLayout&)> on_result;
};

/// Throws CannotTell.
PlanReport plan(const PlanRequest& request);

}  // namespace memcast
