// A model of PyTorch's CUDA caching allocator, with default settings and one stream.
//
// The allocator takes segments from cudaMalloc and cuts them into blocks. A request is rounded up to 512 bytes and
// goes to one of two pools: up to 1 MiB to the small one, anything larger to the large one. It gets the pool's
// smallest free block that holds it, the lowest address among equals, or else a new segment. The rest of the block
// is split off if it could serve a request of that pool; otherwise it stays attached and counts as allocated.
//
// A released block merges with its free neighbours in the segment, and stays cached. Segments go back to the driver
// only when cudaMalloc fails: the allocator then frees every segment that has no live block, and tries once more.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "support/bytes.h"

namespace memcast {

class CachingAllocator {
 public:
  using Address = std::int64_t;

  /// Stands for the driver's choice of where a new segment of the given size lies.
  using PlaceSegment = std::function<Address(Bytes)>;

  /// Each segment goes below the last, as they mostly do under the Linux driver.
  static PlaceSegment falling_addresses();

  explicit CachingAllocator(Bytes capacity, PlaceSegment place_segment = falling_addresses())
      : capacity_(capacity), place_segment_(std::move(place_segment)) {}

  /// The block's address, or nothing when out of memory.
  std::optional<Address> allocate(Bytes requested);
  void release(Address address);

  /// What cudaMalloc is asked for when no cached block holds `requested`.
  static Bytes segment_size(Bytes requested);

  void set_capacity(Bytes capacity) { capacity_ = capacity; }
  [[nodiscard]] Bytes block_size(Address address) const { return blocks_.at(address).size; }
  [[nodiscard]] Bytes allocated() const { return allocated_; }
  [[nodiscard]] Bytes reserved() const { return reserved_; }
  [[nodiscard]] int retries() const { return retries_; }

 private:
  struct Block {
    Bytes size = 0;
    Address segment = 0;
    bool is_small = false;
    bool is_free = true;
  };
  using Blocks = std::map<Address, Block>;
  using Pool = std::set<std::pair<Bytes, Address>>;

  Pool& pool(bool is_small) { return is_small ? small_pool_ : large_pool_; }
  std::optional<Blocks::iterator> take_cached_block(Bytes size);
  std::optional<Blocks::iterator> take_new_segment(Bytes size);
  void split(Blocks::iterator block, Bytes size);
  void release_unused_segments();

  Bytes capacity_;
  PlaceSegment place_segment_;
  Blocks blocks_;
  Pool small_pool_;
  Pool large_pool_;
  Bytes allocated_ = 0;
  Bytes reserved_ = 0;
  int retries_ = 0;
};

}  // namespace memcast
