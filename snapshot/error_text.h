// What the text of PyTorch's out-of-memory error tells by itself.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "report/text/style.h"
#include "support/bytes.h"

namespace memcast {

/// Each figure is as rough as the message prints it, and nothing where this release's message lacks it.
struct MemoryError {
  enum class Trouble : std::uint8_t {
    kFull,
    kLargeRequest,
    kFragmentation,
    kOtherProcesses,
    kOutsidePyTorch,
    kMemoryFraction,
    kHadRoom,           ///< By the message's own figures.
    kOutsideAllocator,  ///< CUDA or a library failed, and not PyTorch's allocator.
    kUnknown,           ///< The message is cut short.
  };

  std::optional<Bytes> requested;
  std::optional<Bytes> total;
  std::optional<Bytes> free;
  std::optional<Bytes> allocated;
  std::optional<Bytes> unused;   ///< Reserved, and not allocated.
  std::optional<Bytes> allowed;  ///< By a memory fraction.
  std::optional<Bytes> own;      ///< All that this process has.
  std::string source;            ///< The user's last line in the traceback.
  bool is_of_allocator = true;

  /// What is in use on the card, apart from what this allocator has reserved.
  [[nodiscard]] Bytes outside_allocator() const;
  [[nodiscard]] Trouble trouble() const;
};

/// The first in the text, which may be a whole log. Lines may be wrapped.
std::optional<MemoryError> find_memory_error(std::string_view text);

std::string render_terminal(const MemoryError& error, Colour colour);
std::string render_json(const MemoryError& error);

}  // namespace memcast
