#pragma once

#include <torch/csrc/jit/frontend/source_range.h>

#include <span>
#include <string>
#include <vector>

namespace memcast {

struct SourceLine {
  std::string file;
  std::size_t line = 0;
};

/// Reads the lines `File "model.py", line 41, in forward`.
std::vector<SourceLine> read_traceback(std::string_view text);

/// The innermost frame outside PyTorch's own files, where there is one. Frames come outermost first.
const SourceLine* most_telling_frame(std::span<const SourceLine> frames);

/// That frame as `model.py:41`, or nothing.
std::string most_telling(std::span<const SourceLine> frames);

/// Whether the tracer made the node that has this range.
bool was_traced(const torch::jit::SourceRange& serialized);

/// The interpreter's call stack at one moment. It is cheap to take, and resolved only on demand.
class SourceTrail {
 public:
  static SourceTrail here();
  static SourceTrail of(const torch::jit::SourceRange& range);

  /// `model.py:41`, or nothing outside the interpreter.
  [[nodiscard]] std::string describe() const;

 private:
  std::vector<torch::jit::SourceRange> innermost_first_;
};

}  // namespace memcast
