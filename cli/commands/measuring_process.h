#pragma once

#include <string>
#include <vector>

#include "report/profile/profile.h"

namespace memcast::cli {

/// Runs memcast-measure, from beside this executable or from where MEMCAST_MEASURE says. Its errors go to standard
/// error, and end the command with its exit code.
Profile measure_in_process_of_its_own(const std::string& model, std::vector<std::string> options);

}  // namespace memcast::cli
