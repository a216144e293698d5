#include "analysis/allocator/caching_allocator.h"

#include <algorithm>
#include <iterator>

#include "support/errors.h"

namespace memcast {
namespace {

using enum BlockMap::State;

constexpr Bytes kLargestSmallRequest = 1 * kMiB;
constexpr Bytes kSmallSegment = 2 * kMiB;
// Middling requests share a segment, so that they cause few calls to cudaMalloc.
constexpr Bytes kSharedSegment = 20 * kMiB;
constexpr Bytes kSmallestUnsharedRequest = 10 * kMiB;
// The driver maps memory in multiples of this.
constexpr Bytes kDriverPage = 2 * kMiB;

bool is_small(Bytes size) { return size <= kLargestSmallRequest; }

Bytes segment_size(Bytes size) {
  if (is_small(size)) return kSmallSegment;
  return size < kSmallestUnsharedRequest ? kSharedSegment : round_up(size, kDriverPage);
}

/// Of an expandable segment.
Bytes page_size(bool is_small) { return is_small ? kSmallSegment : kSharedSegment; }

}  // namespace

CachingAllocator::PlaceSegment CachingAllocator::falling_addresses() {
  return [lowest = Address{0}](Bytes size) mutable {
    if (lowest < BlockMap::kLowestAddress + size) {
      throw BadInput("the job's tensors are too large to count", "Check the input shapes.");
    }
    return lowest -= size;
  };
}

std::optional<CachingAllocator::Address> CachingAllocator::allocate(Bytes requested, int stream) {
  stream_ = stream;
  const Bytes size = settings_.round(requested);
  const auto ask_driver = [&] { return settings_.expandable_segments ? map_pages(size) : add_segment(size); };
  std::optional<Block> found = find_cached_block(size);
  if (!found) found = ask_driver();
  if (!found && release_oversize_segments(size)) found = ask_driver();
  if (!found) {
    ++retries_;
    release_cached_memory();
    found = ask_driver();
  }
  if (!found) return std::nullopt;
  allocated_ +=
      blocks_.change(*found, found->address, should_split(*found, size) ? size : found->size, kLive, rank_of_part())
          .size;
  return found->address;
}

bool CachingAllocator::grow_private_pool(Bytes bytes, bool is_in_capture) {
  if (reserve(bytes)) return true;
  if (is_in_capture || !settings_.retries_for_private_pools) return false;
  ++retries_;
  release_cached_memory();
  return reserve(bytes);
}

void CachingAllocator::release(Address address) {
  const Block block = blocks_.at(address);
  allocated_ -= block.size;
  blocks_.change(block, address, block.size, kFree);
}

void CachingAllocator::hold(Address address, std::size_t ticket) {
  allocated_ -= block_size(address);
  held_bytes_ += block_size(address);
  held_[ticket] = address;
}

void CachingAllocator::end_hold(std::size_t ticket) {
  const auto held = held_.extract(ticket);
  if (!held) return;
  const Block block = blocks_.at(held.mapped());
  held_bytes_ -= block.size;
  blocks_.change(block, block.address, block.size, kFree);
}

std::optional<BlockMap::Block> CachingAllocator::find_cached_block(Bytes size) const {
  const BlockMap::Pool& pool = blocks_.free_blocks(stream_, is_small(size));
  auto best = pool.lower_bound({size});
  if (best == pool.end()) return std::nullopt;

  // A block that could grow counts as that large, which keeps it for a request that needs it.
  const auto reach = [&](auto entry) {
    return entry->size + blocks_.after(blocks_.at(entry->address), kUnmapped).value_or(Block()).size;
  };
  while (settings_.expandable_segments && std::next(best) != pool.end() && reach(std::next(best)) < reach(best)) ++best;

  const Bytes too_large = size < settings_.max_split_size ? settings_.max_split_size : size + kSharedSegment;
  return best->size < too_large ? std::optional(blocks_.at(best->address)) : std::nullopt;
}

bool CachingAllocator::should_split(const Block& block, Bytes size) const {
  return block.is_small || settings_.expandable_segments ||
         (size < settings_.max_split_size && !is_small(block.size - size));
}

bool CachingAllocator::reserve(Bytes bytes) {
  if (bytes > capacity_ - reserved_) {
    capacity_wanted_ = reserved_ + bytes;
    return false;
  }
  reserved_ += bytes;
  return true;
}

std::optional<BlockMap::Block> CachingAllocator::add_segment(Bytes size) {
  const Bytes bytes = segment_size(size);
  if (!reserve(bytes)) return std::nullopt;
  const Address address = place_segment_(bytes);
  blocks_.add({address, bytes, address, is_small(size), kFree, next_rank(), stream_});
  mappings_.push_back({address, bytes, stream_, is_small(size)});
  return blocks_.at(address);
}

/// The first of a row of free and unmapped blocks that holds `size`.
BlockMap::Block CachingAllocator::find_room(Bytes size) {
  for (const Address address : blocks_.unmapped_blocks()) {
    const Block first = blocks_.before(blocks_.at(address), kFree).value_or(blocks_.at(address));
    if (first.is_small != is_small(size) || first.stream != stream_) continue;
    for (std::optional<Block> last = first; last;
         last = blocks_.after(*last, last->state == kFree ? kUnmapped : kFree)) {
      if (last->end() - first.address >= size) return first;
    }
  }
  // An eighth more than the card, as room for holes. When that is used up, another range follows.
  const Bytes card = std::min(capacity_, kMostBytes);
  const Bytes length = round_up(std::max(size, card + (card / 8)), page_size(is_small(size)));
  const Address address = place_segment_(length);
  blocks_.add({address, length, address, is_small(size), kUnmapped, next_rank(), stream_});
  return blocks_.at(address);
}

std::optional<BlockMap::Block> CachingAllocator::map_pages(Bytes size) {
  Block block = find_room(size);
  while (block.state == kUnmapped || block.size < size) {
    const Block gap = block.state == kUnmapped ? block : blocks_.at(block.end());
    const Bytes bytes = std::min(gap.size, round_up(block.address + size - gap.address, page_size(block.is_small)));
    if (!reserve(bytes)) return std::nullopt;
    mappings_.push_back({gap.address, bytes, stream_, block.is_small});
    block = blocks_.change(gap, gap.address, bytes, kFree, rank_of_part());
  }
  return block;
}

/// The smallest one that is enough, or else the largest ones. Returns whether they came to enough.
bool CachingAllocator::release_oversize_segments(Bytes size) {
  if (settings_.expandable_segments) return false;
  const BlockMap::Pool& pool = blocks_.free_blocks(stream_, is_small(size));
  Bytes missing = std::max(size, settings_.max_split_size);
  const auto enough = pool.lower_bound({missing});
  if (enough != pool.end()) {
    give_back(blocks_.at(enough->address));
    return true;
  }
  while (missing > 0 && !pool.empty() && pool.rbegin()->size >= settings_.max_split_size) {
    const Block largest = blocks_.at(pool.rbegin()->address);
    if (!blocks_.fills_segment(largest)) break;
    missing -= largest.size;
    give_back(largest);
  }
  return missing <= 0;
}

// A block that stayed at the last retry, and has not changed, would stay again.
void CachingAllocator::release_cached_memory() {
  while (!held_.empty()) end_hold(held_.begin()->first);  // It waits for the card.
  reserved_ -= std::exchange(spare_private_, 0);
  for (const Address address : blocks_.take_newly_free()) {
    if (const auto block = blocks_.free_block_at(address)) give_back(*block);
  }
}

/// As much of a free block as the driver can take: a whole segment, or whole pages.
void CachingAllocator::give_back(const Block& block) {
  if (settings_.expandable_segments) {
    const Bytes page = page_size(block.is_small);
    const Address from = block.segment + round_up(block.address - block.segment, page);
    const Bytes bytes = (block.end() - from) / page * page;
    if (bytes <= 0) return;
    reserved_ -= bytes;
    mappings_.push_back({from, -bytes, block.stream, block.is_small});
    const Block unmapped = blocks_.change(block, from, bytes, kUnmapped, rank_of_part());
    if (blocks_.fills_segment(unmapped)) blocks_.remove(unmapped);
  } else if (blocks_.fills_segment(block)) {
    reserved_ -= block.size;
    mappings_.push_back({block.address, -block.size, block.stream, block.is_small});
    blocks_.remove(block);
  }
}

}  // namespace memcast
