// Takes the author's folders out of the source lines that a model file keeps. It needs no LibTorch.
#pragma once

#include <string>
#include <string_view>

namespace memcast {

/// For a file's name alone, Python's traceback or the tracer's. The text keeps its length, since TorchScript's source
/// ranges point into it: slashes stand for the folders.
std::string without_folders(std::string_view text);

}  // namespace memcast
