// Reads LibTorch's exceptions, which bury one useful sentence under tracebacks.
#pragma once

#include <exception>
#include <optional>
#include <string>

namespace memcast {

struct Failure {
  std::string message;  ///< One line.
  std::string source;   ///< `model.py:41`, where the traceback tells.
};

Failure read_failure(const std::exception& error);

/// The operator that made a file fail to compile because nothing defines it.
std::optional<std::string> unknown_operator(const std::exception& error);

}  // namespace memcast
