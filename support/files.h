#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace memcast {

/// A text file as UTF-8 without a byte order mark, also if Windows saved it as UTF-16. Throws BadInput.
std::string read_text_file(const std::filesystem::path& path);

/// Throws the BadInput that writing would, if the folder is missing.
void require_folder_for(const std::filesystem::path& path);

/// Writes beside `path` and renames, so that a failure leaves what was there. Throws BadInput.
void write_file(const std::filesystem::path& path, std::string_view contents);

}  // namespace memcast
