#pragma once

#include "estimator/search/source.h"

namespace memcast {

struct Program;

/// `Source::record` for a program: it runs each side of each branch on a value, and tests each bound on a size.
std::vector<Assumption> record_each_way(const Program& program, const Job& job, const Source::Take& take);

}  // namespace memcast
