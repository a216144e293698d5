#pragma once

#include "report/profile/profile.h"
#include "support/json.h"

namespace memcast {

/// What is alive at the peak, for flame.js: a tree by module and one by source line, where the profile knows them.
/// Their leaves are kinds of tensor, and each box holds exactly what its children do.
Json flame_graphs(const Profile& profile);

}  // namespace memcast
