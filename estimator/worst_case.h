#pragma once

#include <functional>

#include "estimator/propagation.h"

namespace memcast {

/// Runs the job each way that values could take it, which for most models is one, and gives the worst profile.
Profile worst_case(const Program& program, const Job& job, const std::function<Profile(const Propagation&)>& judge);

/// The run on which most bytes are alive.
Propagation worst_run(const Program& program, const Job& job);

}  // namespace memcast
