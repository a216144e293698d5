#pragma once

#include <filesystem>

namespace memcast {

/// Judges by the file's bytes. Throws BadInput, saying what the file is instead.
void require_torchscript(const std::filesystem::path& file);

}  // namespace memcast
