#pragma once

#include <string>
#include <vector>

#include "ir/program/program.h"

namespace memcast {

/// Lists of `name=8x128`, one for each tensor or list of tensors that has no default, the likeliest first. They follow
/// from the arguments' dtypes and the first weight, and only a run can tell whether the model takes them.
std::vector<std::vector<std::string>> likely_shapes(const Program& program);

}  // namespace memcast
