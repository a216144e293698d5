// The allocator's bookkeeping, without its policy: segments that are cut into blocks.
#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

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
    std::int64_t rank = 0;  ///< Its age, or its segment's. It comes before the address in breaking a tie.
    int stream = 0;

    [[nodiscard]] Address end() const { return address + size; }
  };

  /// A free block, in the order in which they are tried.
  struct Candidate {
    Bytes size = 0;
    std::int64_t rank = 0;
    Address address = kLowestAddress;

    auto operator<=>(const Candidate&) const = default;
  };
  using Pool = std::set<Candidate>;

  void add(const Block& block);
  void remove(const Block& block);

  /// Gives a state to a part of the block, and merges that with its neighbours of the same state unless it is live.
  /// With `new_rank`, the parts that PyTorch makes anew get that: a live part, or else what is left beside the part.
  Block change(Block block, Address from, Bytes size, State state, std::optional<std::int64_t> new_rank = {});

  [[nodiscard]] const Block& at(Address address) const { return blocks_.at(address); }

  // The neighbour in the same segment, if it is in that state.
  [[nodiscard]] std::optional<Block> before(const Block& block, State state) const;
  [[nodiscard]] std::optional<Block> after(const Block& block, State state) const;

  [[nodiscard]] bool fills_segment(const Block& block) const;
  [[nodiscard]] const Pool& free_blocks(int stream, bool is_small) const { return free_[{stream, is_small}]; }
  [[nodiscard]] const std::set<Address>& unmapped_blocks() const { return unmapped_; }

  /// The addresses at which a free block has come to be since the last call. It may be gone again.
  std::vector<Address> take_newly_free() { return std::exchange(newly_free_, {}); }
  [[nodiscard]] std::optional<Block> free_block_at(Address address) const;

 private:
  std::map<Address, Block> blocks_;
  mutable std::map<std::pair<int, bool>, Pool> free_;
  std::set<Address> unmapped_;
  std::vector<Address> newly_free_;
};

}  // namespace memcast
