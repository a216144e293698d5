// The Python calls in which a job's operators ran, as a tree. A stack is known by its innermost frame.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace memcast {

/// Whose code it is.
enum class Author : std::uint8_t { kUser, kLibrary, kPyTorch };

std::span<const std::string_view> names_of(Author author);

using Stack = std::optional<std::size_t>;

struct Frame {
  Stack caller;
  std::string file;  ///< From its outermost package on, so that no report shows the user's folders.
  int line = 0;
  std::string function;
  Author author = Author::kUser;

  auto operator<=>(const Frame&) const = default;
};

/// `train.py:41`.
std::string describe(const Frame& frame);

/// For a frame of which only the path is known. Nothing for code of Python's own, or that a library has generated.
std::optional<Frame> frame_at(std::string_view path, int line, std::string_view function);

class Stacks {
 public:
  /// Its caller must have been added. The same frame may be added twice.
  std::size_t add(Frame frame);

  /// The one that equals it, or else a new one.
  std::size_t share(const Frame& frame);

  /// The same for all frames of another's stack.
  Stack share(const Stacks& other, Stack stack);

  [[nodiscard]] const std::vector<Frame>& frames() const { return frames_; }

  /// From the innermost on.
  [[nodiscard]] std::vector<const Frame*> frames_of(Stack stack) const;

  /// The user's innermost line. Where there is none, a library's.
  [[nodiscard]] std::string line_of(Stack stack) const;

  /// The innermost line of a library that the user's line has called. PyTorch's own would tell no more than the
  /// operator's name.
  [[nodiscard]] std::string library_line_of(Stack stack) const;

 private:
  struct Telling {
    Stack users;
    Stack librarys;
  };

  std::vector<Frame> frames_;
  std::vector<Telling> telling_;  ///< By frame.
  std::map<Frame, std::size_t> shared_;
};

}  // namespace memcast
