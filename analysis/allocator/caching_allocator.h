// A model of PyTorch's CUDA caching allocator.
//
// The allocator takes segments from cudaMalloc and cuts them into blocks. A request is rounded up to 512 bytes and
// goes to one of two pools: up to 1 MiB to the small one, anything larger to the large one. It gets the pool's
// smallest free block that holds it, the lowest or the oldest among equals, or else a new segment. The rest of the
// block is split off if it could serve a request of that pool; otherwise it stays attached and counts as allocated.
// Each stream has its own two pools.
//
// A released block merges with its free neighbours in the segment, and stays cached. Segments go back to the driver
// only at `empty_cache`, or when cudaMalloc fails: it then frees every segment that has no live block, and tries again.
// Under `max_split_size_mb` it first frees just enough oversize segments, which does not count as a retry.
//
// With `expandable_segments` each pool has one long range of addresses, and maps pages of memory into it as needed.
// A request that no free block holds gets the lowest place that is long enough. Blocks are always split, and a retry
// gives back every page that is wholly free.
//
// A private pool, as a CUDA graph has, gives nothing back while it has an owner. What happens within it is then the
// same on a card of any size, so the model only counts its memory. While a graph is being captured there is no retry.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "analysis/allocator/block_map.h"
#include "analysis/allocator/settings.h"

namespace memcast {

class CachingAllocator {
 public:
  using Address = BlockMap::Address;

  /// Stands for the driver's choice of where a new segment of the given size lies.
  using PlaceSegment = std::function<Address(Bytes)>;

  /// Memory that came from the driver, or with a size below zero went back.
  struct Mapping {
    Address address = 0;
    Bytes bytes = 0;
    int stream = 0;
    bool is_small = false;
  };

  /// Each segment goes below the last, as they mostly do under the Linux driver.
  static PlaceSegment falling_addresses();

  explicit CachingAllocator(Bytes capacity, AllocatorSettings settings = {},
                            PlaceSegment place_segment = falling_addresses())
      : capacity_(capacity), settings_(std::move(settings)), place_segment_(std::move(place_segment)) {}

  /// The block's address, or nothing when out of memory.
  std::optional<Address> allocate(Bytes requested, int stream = 0);
  void release(Address address);

  /// The block is no longer allocated, and is free only after `end_hold`, or once the cache is emptied.
  void hold(Address address, std::size_t ticket);
  void end_hold(std::size_t ticket);

  /// Whether the driver had that much for a private pool.
  bool grow_private_pool(Bytes bytes, bool is_in_capture);

  /// That much of the private pools goes back with the rest of the cache.
  void spare_private_memory(Bytes bytes) { spare_private_ += bytes; }

  void release_cached_memory();

  /// The capacity that the driver lacked when it last refused memory.
  [[nodiscard]] Bytes capacity_wanted() const { return capacity_wanted_; }

  /// Since the last call.
  std::vector<Mapping> take_mappings() { return std::exchange(mappings_, {}); }

  void set_capacity(Bytes capacity) { capacity_ = capacity; }
  [[nodiscard]] Bytes block_size(Address address) const { return blocks_.at(address).size; }
  [[nodiscard]] Bytes allocated() const { return allocated_; }
  [[nodiscard]] Bytes active() const { return allocated_ + held_bytes_; }
  [[nodiscard]] Bytes reserved() const { return reserved_; }
  [[nodiscard]] int retries() const { return retries_; }

 private:
  using Block = BlockMap::Block;

  [[nodiscard]] std::optional<Block> find_cached_block(Bytes size) const;
  [[nodiscard]] bool should_split(const Block& block, Bytes size) const;
  std::int64_t next_rank() {
    return settings_.prefers_oldest_segment || settings_.prefers_oldest_block ? ranks_given_++ : 0;
  }
  std::optional<std::int64_t> rank_of_part() {
    return settings_.prefers_oldest_block ? std::optional(next_rank()) : std::nullopt;
  }
  bool reserve(Bytes bytes);
  std::optional<Block> add_segment(Bytes size);
  Block find_room(Bytes size);
  std::optional<Block> map_pages(Bytes size);
  bool release_oversize_segments(Bytes size);
  void give_back(const Block& block);

  Bytes capacity_;
  AllocatorSettings settings_;
  PlaceSegment place_segment_;
  BlockMap blocks_;
  std::vector<Mapping> mappings_;
  Bytes allocated_ = 0;
  std::map<std::size_t, Address> held_;
  Bytes held_bytes_ = 0;
  Bytes reserved_ = 0;
  Bytes spare_private_ = 0;
  Bytes capacity_wanted_ = 0;
  std::int64_t ranks_given_ = 0;
  int retries_ = 0;
  int stream_ = 0;  ///< Of the request that is being served.
};

}  // namespace memcast
