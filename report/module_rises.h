#pragma once

#include <map>
#include <string>

#include "report/profile/profile.h"

namespace memcast {

/// For each leaf module, how far its calls in one step raised memory above where they found it, summed over forward
/// and backward. It needs only the curve, so a measurement has it too.
std::map<std::string, Bytes> module_rises(const Profile& profile, int step);

/// The highest single one of those rises. Unlike their sum, it cannot pass the peak.
std::map<std::string, Bytes> highest_module_rises(const Profile& profile, int step);

}  // namespace memcast
