// Private to report/: the document behind both the JSON and the CSV.
#pragma once

#include <nlohmann/json.hpp>

#include "report/profile.h"

namespace memcast {

using Json = nlohmann::ordered_json;

inline constexpr int kSchemaVersion = 1;

Json to_document(const Profile& profile);

}  // namespace memcast
