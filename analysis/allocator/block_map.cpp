#include "analysis/allocator/block_map.h"

#include <iterator>

namespace memcast {

void BlockMap::add(const Block& block) {
  if (block.size == 0) return;
  blocks_.emplace(block.address, block);
  if (block.state == State::kUnmapped) unmapped_.insert(block.address);
  if (block.state != State::kFree) return;
  free_[{block.stream, block.is_small}].insert({block.size, block.rank, block.address});
  newly_free_.push_back(block.address);
}

void BlockMap::remove(const Block& block) {
  if (block.state == State::kFree) free_[{block.stream, block.is_small}].erase({block.size, block.rank, block.address});
  if (block.state == State::kUnmapped) unmapped_.erase(block.address);
  blocks_.erase(blocks_.find(block.address));  // Not by key: `block` may be the one that is erased.
}

BlockMap::Block BlockMap::change(Block block, Address from, Bytes size, State state,
                                 std::optional<std::int64_t> new_rank) {
  const std::int64_t rank_of_new = size < block.size ? new_rank.value_or(block.rank) : block.rank;
  const auto part = [&](Address start, Address end, State its_state, bool is_new) {
    return Block{start,       end - start, block.segment, block.is_small, its_state, is_new ? rank_of_new : block.rank,
                 block.stream};
  };
  const bool is_live = state == State::kLive;
  remove(block);
  add(part(block.address, from, block.state, !is_live));
  add(part(from + size, block.end(), block.state, !is_live));
  Block changed = part(from, from + size, state, is_live);
  if (!is_live) {
    for (const auto& neighbour : {before(changed, state), after(changed, state)}) {
      if (!neighbour) continue;
      remove(*neighbour);
      changed =
          part(std::min(changed.address, neighbour->address), std::max(changed.end(), neighbour->end()), state, false);
    }
  }
  add(changed);
  return changed;
}

std::optional<BlockMap::Block> BlockMap::before(const Block& block, State state) const {
  if (block.address == block.segment) return std::nullopt;
  const Block& neighbour = std::prev(blocks_.lower_bound(block.address))->second;
  return neighbour.state == state ? std::optional(neighbour) : std::nullopt;
}

std::optional<BlockMap::Block> BlockMap::after(const Block& block, State state) const {
  const auto next = blocks_.find(block.end());
  const bool is_wanted = next != blocks_.end() && next->second.segment == block.segment && next->second.state == state;
  return is_wanted ? std::optional(next->second) : std::nullopt;
}

std::optional<BlockMap::Block> BlockMap::free_block_at(Address address) const {
  const auto found = blocks_.find(address);
  return found != blocks_.end() && found->second.state == State::kFree ? std::optional(found->second) : std::nullopt;
}

bool BlockMap::fills_segment(const Block& block) const {
  const auto next = blocks_.find(block.end());
  return block.address == block.segment && (next == blocks_.end() || next->second.segment != block.segment);
}

}  // namespace memcast
