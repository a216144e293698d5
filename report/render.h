// The forms in which a Profile is written and read.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "report/profile.h"
#include "report/style.h"

namespace memcast {

std::string render_terminal(const Profile& profile, Colour colour);
std::string render_json(const Profile& profile);

/// The JSON's contents as one table, with the kind of each row in the first column.
std::string render_csv(const Profile& profile);

/// One file that works offline.
std::string render_html(const Profile& profile);

/// Throw BadInput. They also take the plain `{"time_stamps": [...], "mem_stats": [...]}`.
Profile read_profile(const std::filesystem::path& file);
Profile parse_profile(std::string_view json, std::string_view origin);

}  // namespace memcast
