// A Profile as a JSON file. It keeps nlohmann/json out of its users' includes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "report/profile/profile.h"

namespace memcast {

std::string render_json(const Profile& profile);

/// Throw BadInput. They also take the plain `{"time_stamps": [...], "mem_stats": [...]}`.
Profile read_profile(const std::filesystem::path& file);
Profile parse_profile(std::string_view json, std::string_view origin);

}  // namespace memcast
