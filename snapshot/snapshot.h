// What `torch.cuda.memory._dump_snapshot` writes: the allocator's history, and its segments at the end of that.
#pragma once

#include <cstdint>
#include <istream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/bytes.h"

namespace memcast {

struct Snapshot {
  using Address = std::int64_t;

  /// Of Python or of C++.
  struct Frame {
    std::string file;
    int line = 0;
    std::string function;
  };

  using Frames = std::vector<std::size_t>;  ///< From the innermost on.

  enum class Action : std::uint8_t {
    kAllocate,
    kRelease,
    kReusable,  ///< No stream uses the released block any more.
    kAddSegment,
    kRemoveSegment,
    kMapPages,  ///< Of an expandable segment.
    kUnmapPages,
    kOutOfMemory,
  };

  struct Event {
    Action action = Action::kAllocate;
    Address address = 0;
    Bytes bytes = 0;  ///< Of a block, as they were requested.
    std::int64_t stream = 0;
    std::int64_t microseconds = 0;
    std::size_t stack = 0;
    Bytes free_on_card = 0;  ///< When a request fails.
  };

  /// One that is not free.
  struct Block {
    Address address = 0;
    Bytes bytes = 0;
    Bytes requested = 0;
    std::size_t stack = 0;
    bool is_held = false;  ///< It has been released, and waits for a stream.
  };

  struct Segment {
    Address address = 0;
    Bytes bytes = 0;
    std::int64_t stream = 0;
    bool is_small = false;
    bool is_expandable = false;
    std::vector<Block> blocks;
  };

  struct Card {
    std::vector<Event> events;
    std::vector<Segment> segments;
  };

  std::vector<Card> cards;
  std::vector<Frame> frames;
  std::vector<Frames> stacks{{}};  ///< The first is the empty one.
  std::string settings;            ///< As in PYTORCH_CUDA_ALLOC_CONF.
  bool is_predicted = false;
};

/// As the file has them.
std::span<const std::string_view> names_of(Snapshot::Action action);

/// It stands near the start of a snapshot that memcast wrote.
inline constexpr std::string_view kPredictedKey = "predicted_by_memcast";

inline bool is_pickle(std::string_view start) { return start.starts_with('\x80'); }

/// Throws BadInput, in which `origin` names the file.
Snapshot read_snapshot(std::istream& in, std::string_view origin);

std::string to_pickle(const Snapshot& snapshot);

}  // namespace memcast
