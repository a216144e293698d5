#include "estimator/allocator/caching_allocator.h"

#include <iterator>
#include <limits>

#include "support/errors.h"

namespace memcast {
namespace {

constexpr Bytes kLargestSmallRequest = 1 * kMiB;
constexpr Bytes kSmallSegment = 2 * kMiB;
// Middling requests share a segment, so that they cause few calls to cudaMalloc.
constexpr Bytes kSharedSegment = 20 * kMiB;
constexpr Bytes kSmallestUnsharedRequest = 10 * kMiB;
// The driver maps memory in pages of this size.
constexpr Bytes kPage = 2 * kMiB;

constexpr CachingAllocator::Address kLowestAddress = std::numeric_limits<CachingAllocator::Address>::min();

bool is_small(Bytes size) { return size <= kLargestSmallRequest; }

}  // namespace

CachingAllocator::PlaceSegment CachingAllocator::falling_addresses() {
  return [lowest = Address{0}](Bytes size) mutable {
    if (lowest < kLowestAddress + size) {
      throw BadInput("the job's tensors are too large to count", "Check the input shapes.");
    }
    return lowest -= size;
  };
}

Bytes CachingAllocator::segment_size(Bytes requested) {
  const Bytes size = round_to_block(requested);
  if (is_small(size)) return kSmallSegment;
  return size < kSmallestUnsharedRequest ? kSharedSegment : round_up(size, kPage);
}

std::optional<CachingAllocator::Address> CachingAllocator::allocate(Bytes requested) {
  const Bytes size = round_to_block(requested);
  auto found = take_cached_block(size);
  if (!found) found = take_new_segment(size);
  if (!found) {
    ++retries_;
    release_unused_segments();
    found = take_new_segment(size);
  }
  if (!found) return std::nullopt;

  split(*found, size);
  auto& [address, block] = **found;
  block.is_free = false;
  allocated_ += block.size;
  return address;
}

void CachingAllocator::release(Address address) {
  auto block = blocks_.find(address);
  allocated_ -= block->second.size;
  Pool& free_blocks = pool(block->second.is_small);
  const auto take_if_mergeable = [&](Blocks::iterator other) {
    return other->second.is_free && other->second.segment == block->second.segment &&
           free_blocks.erase({other->second.size, other->first}) > 0;
  };
  const auto absorb_next = [&] {
    block->second.size += std::next(block)->second.size;
    blocks_.erase(std::next(block));
  };
  if (std::next(block) != blocks_.end() && take_if_mergeable(std::next(block))) absorb_next();
  if (block != blocks_.begin() && take_if_mergeable(std::prev(block))) {
    --block;
    absorb_next();
  }
  block->second.is_free = true;
  free_blocks.emplace(block->second.size, block->first);
}

std::optional<CachingAllocator::Blocks::iterator> CachingAllocator::take_cached_block(Bytes size) {
  Pool& free_blocks = pool(is_small(size));
  const auto best = free_blocks.lower_bound({size, kLowestAddress});
  if (best == free_blocks.end()) return std::nullopt;
  return blocks_.find(free_blocks.extract(best).value().second);
}

std::optional<CachingAllocator::Blocks::iterator> CachingAllocator::take_new_segment(Bytes size) {
  const Bytes bytes = segment_size(size);
  if (bytes > capacity_ - reserved_) return std::nullopt;
  const Address address = place_segment_(bytes);
  reserved_ += bytes;
  return blocks_.emplace(address, Block{.size = bytes, .segment = address, .is_small = is_small(size)}).first;
}

void CachingAllocator::split(Blocks::iterator block, Bytes size) {
  Block rest = block->second;
  rest.size -= size;
  const bool could_serve_its_pool = rest.is_small ? rest.size > 0 : !is_small(rest.size);
  if (!could_serve_its_pool) return;
  block->second.size = size;
  blocks_.emplace_hint(std::next(block), block->first + size, rest);
  pool(rest.is_small).emplace(rest.size, block->first + size);
}

void CachingAllocator::release_unused_segments() {
  for (Pool* free_blocks : {&large_pool_, &small_pool_}) {
    std::erase_if(*free_blocks, [&](const auto& entry) {
      const auto block = blocks_.find(entry.second);
      const auto next = std::next(block);
      const bool fills_segment =
          block->second.segment == block->first && (next == blocks_.end() || next->second.segment != block->first);
      if (fills_segment) {
        reserved_ -= block->second.size;
        blocks_.erase(block);
      }
      return fills_segment;
    });
  }
}

}  // namespace memcast
