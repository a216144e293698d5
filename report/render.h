// The forms in which a Profile is written and read.
#pragma once

#include <string>

#include "report/profile/profile.h"
#include "report/profile/profile_file.h"
#include "report/text/style.h"

namespace memcast {

std::string render_terminal(const Profile& profile, Colour colour);

/// The JSON's contents as one table, with the kind of each row in the first column.
std::string render_csv(const Profile& profile);

/// One file that works offline.
std::string render_html(const Profile& profile);

}  // namespace memcast
