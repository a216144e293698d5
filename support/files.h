#pragma once

#include <filesystem>
#include <string_view>

namespace memcast {

/// Writes beside `path` and renames, so that a failure leaves what was there. Throws BadInput.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace memcast
