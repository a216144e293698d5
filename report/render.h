// The forms in which a Profile is written.
#pragma once

#include <string>

#include "report/profile.h"

namespace memcast {

enum class Colour : bool { kOff, kOn };

std::string render_terminal(const Profile& profile, Colour colour);
std::string render_json(const Profile& profile);

/// The JSON's contents as one table, with the kind of each row in the first column.
std::string render_csv(const Profile& profile);

}  // namespace memcast
