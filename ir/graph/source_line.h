#pragma once

#include <torch/csrc/jit/frontend/source_range.h>

#include <span>
#include <string>
#include <vector>

namespace torch::jit {
struct Node;
}

namespace memcast {

struct SourceLine {
  std::string file;
  std::size_t line = 0;
  std::string function;
  std::string code;  ///< The line itself. A trace does not keep it.
};

/// Reads the lines `File "model.py", line 41, in forward`, and the code below each.
std::vector<SourceLine> read_traceback(std::string_view text);

/// The innermost frame outside PyTorch's own files, where there is one. Frames come outermost first.
const SourceLine* most_telling_frame(std::span<const SourceLine> frames);

/// That frame as `model.py:41`, or nothing.
std::string most_telling(std::span<const SourceLine> frames);

/// The Python calls that a traced or exported node ran in, outermost first. An export lists only those of `forward`.
std::vector<SourceLine> python_frames(const torch::jit::Node& node);

/// Gives an exported node its traceback, for `python_frames` and as its source.
void set_traceback(torch::jit::Node& node, std::string_view traceback);

/// Whether the tracer made the node that has this range.
bool was_traced(const torch::jit::SourceRange& serialized);

/// The interpreter's call stack at one moment. It is cheap to take, and resolved only on demand.
class SourceTrail {
 public:
  static SourceTrail here();
  static SourceTrail of(const torch::jit::SourceRange& range);

  /// `model.py:41`, or nothing outside the interpreter.
  [[nodiscard]] std::string describe() const { return most_telling(frames()); }

  /// Outermost first.
  [[nodiscard]] std::vector<SourceLine> frames() const;

  /// Equal for the same calls, and far cheaper than their frames.
  using Key = std::vector<std::pair<const void*, std::size_t>>;
  [[nodiscard]] Key key() const;

 private:
  std::vector<torch::jit::SourceRange> innermost_first_;
};

}  // namespace memcast
