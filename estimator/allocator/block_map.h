// The allocator's bookkeeping, without its policy: segments that are cut into blocks.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "support/bytes.h"

namespace memcast {

class BlockMap {
 public:
  using Address = std::int64_t;
  static constexpr Address kLowestAddress = std::numeric_limits<Address>::min();

  /// Only an expandable segment has unmapped blocks, which are addresses without memory.
  enum class State : std::uint8_t { kLive, kFree, kUnmapped };

  struct Block {
    Address address = 0;
    Bytes size = 0;
    Address segment = 0;
    bool is_small = false;  ///< Its pool.
    State state = State::kFree;

    [[nodiscard]] Address end() const { return address + size; }
  };

  /// The size and address of each free block, in that order.
  using Pool = std::set<std::pair<Bytes, Address>>;

  void add(const Block& block);
  void remove(const Block& block);

  /// Gives a state to a part of the block, and merges that with its neighbours of the same state unless it is live.
  Block change(Block block, Address from, Bytes size, State state);

  [[nodiscard]] const Block& at(Address address) const { return blocks_.at(address); }

  // The neighbour in the same segment, if it is in that state.
  [[nodiscard]] std::optional<Block> before(const Block& block, State state) const;
  [[nodiscard]] std::optional<Block> after(const Block& block, State state) const;

  [[nodiscard]] bool fills_segment(const Block& block) const;
  [[nodiscard]] const Pool& free_blocks(bool is_small) const { return free_.at(is_small ? 1 : 0); }
  [[nodiscard]] const std::set<Address>& unmapped_blocks() const { return unmapped_; }

 private:
  std::map<Address, Block> blocks_;
  std::array<Pool, 2> free_;
  std::set<Address> unmapped_;
};

}  // namespace memcast
