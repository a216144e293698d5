#pragma once

#include <filesystem>
#include <string>

#include "support/limits.h"

namespace memcast {

/// The bytes of a copy of the model without its weights, which gives the same estimates. sparse_file.h has the format.
/// Throws BadInput or CannotTell.
std::string strip_model(const std::filesystem::path& file, const Limits& limits = {});

}  // namespace memcast
