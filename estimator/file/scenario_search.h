#pragma once

#include "estimator/file/propagation.h"
#include "search/source.h"

namespace memcast {

/// `Source::record` on the phantom device: it runs each side of each branch on a value, and tests each bound on a size.
std::vector<Assumption> record_each_scenario(const Runnable& model, const Job& job, const Source::Take& take);

}  // namespace memcast
