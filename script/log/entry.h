// The log that the recorder writes in the user's process, and that memcast reads afterwards.
//
// Each line is an entry's name and its numbers, with spaces between them. Texts, frames, storages, modules and trees
// are numbered from 0 in the order of their entries, and other entries name them by these numbers.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace memcast {

/// In place of the stream of a storage in a private pool, as a CUDA graph has.
inline constexpr std::int64_t kPrivateStream = -1;

enum class Entry : std::uint8_t {
  kAllocate,     ///< bytes, stream, card: makes a storage
  kBlock,        ///< storage, the bytes of the block that PyTorch gave it
  kRelease,      ///< storage
  kHeld,         ///< storage: it has been released, and its block waits for another stream
  kReusable,     ///< storage: that wait is over
  kReserved,     ///< PyTorch's reserved bytes from here on, card
  kPoolGrows,    ///< bytes, whether in a capture, card: a private pool takes them from the driver
  kPoolSpare,    ///< bytes, card: a private pool no longer keeps them
  kOutOfMemory,  ///< bytes
  kOperator,     ///< name, whether autograd runs it, whether it reads the host, the storages that it reads...
  kResult,       ///< storage, dtype, sizes...
  kShape,        ///< storage, stack or -1, dtype, sizes...: the first tensor that is seen to use it
  kMath,         ///< why: no fused kernel takes this operator's attention
  kReturn,       ///< stack or -1, thread, that thread's next autograd node
  kNode,         ///< name, thread, number: backward comes to that node. An accumulator's number is -1
  kPassesBack,   ///< thread and number of the receiving node, its input, whether it is for a parameter, bytes
  kAccumulated,  ///< the gradient's storage, the parameter's
  kWorkspace,    ///< storage, cuDNN's plan, whether it is for the layout, whether a margin, the smaller ones...
  kSearch,       ///< bytes, card: cudnn.benchmark takes them for a moment, and they are no storage
  kEnter,        ///< module, whether gradients are on, whether it is in training mode, thread, next node
  kLeave,        ///< module, thread, next node
  kBegin,        ///< a Phase
  kEnd,          ///< a Phase
  kTime,         ///< microseconds
  kText,         ///< The rest of the line, in place of numbers
  kFrame,        ///< its caller or -1, file, line, function, an Author. A stack is named by its innermost frame
  kTree,         ///< name
  kModule,       ///< tree, path, type, whether it has weights
  kRole,         ///< storage, a Category, module or -1, name
  kOutput,       ///< storage
  /// turns, the bytes that each before had added, whether that is allowed for, steps, whether they are batches, and
  /// of their loop so far, the turns that ran and those skipped
  kSkipped,
  kRepeated,    ///< So many steps ran that were the same as the next, and are left out of the log
  kLoading,     ///< whether a DataLoader gave a batch, and did not end
  kEscape,      ///< Made-up values have gone where they cannot be followed
  kLateWork,    ///< source line, the step at which its arm really comes or 0
  kRequest,     ///< an order for another run, the source line that calls for it
  kTurned,      ///< the test that an order named
  kKeeper,      ///< storage, a Keeper::Hold, name, source line, its code
  kCollected,   ///< storage: the garbage collector has released it
  kAssumption,  ///< a Confidence, text, source line
  kWarning,     ///< text, source line
  kFact,        ///< name, value: both are texts
};

inline constexpr auto kEntryNames = std::to_array<std::string_view>(
    {"allocate",   "block",         "release",     "held",      "reusable",   "reserved", "pool_grows",
     "pool_spare", "out_of_memory", "operator",    "result",    "shape",      "math",     "return",
     "node",       "passes_back",   "accumulated", "workspace", "search",     "enter",    "leave",
     "begin",      "end",           "time",        "text",      "frame",      "tree",     "module",
     "role",       "output",        "skipped",     "repeated",  "loading",    "escape",   "late_work",
     "request",    "turned",        "keeper",      "collected", "assumption", "warning",  "fact"});
static_assert(kEntryNames.size() == static_cast<std::size_t>(Entry::kFact) + 1);

}  // namespace memcast
