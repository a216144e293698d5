#pragma once

#include <map>
#include <optional>

#include "snapshot/snapshot.h"

namespace memcast {

/// A card's segments, and the blocks that are not free.
class Layout {
 public:
  using Address = Snapshot::Address;

  struct Range {
    Bytes bytes = 0;
    std::int64_t stream = 0;
    bool is_small = false;
    bool is_expandable = false;
  };

  /// Expandable pages join those that they touch.
  void add_memory(Address address, Range range);
  void remove_memory(Address address, Bytes bytes);

  void occupy(const Snapshot::Block& block) { blocks_[block.address] = block; }
  void hold(Address address);
  void vacate(Address address) { blocks_.erase(address); }

  /// From there to the next block or the end of its segment. Nothing where a block could be split at any place.
  [[nodiscard]] std::optional<Bytes> free_from(Address address) const;

  [[nodiscard]] Bytes reserved() const { return reserved_; }
  [[nodiscard]] Bytes largest_free_block() const;
  [[nodiscard]] std::vector<Snapshot::Segment> segments() const;

 private:
  using Ranges = std::map<Address, Range>;

  [[nodiscard]] Ranges::const_iterator range_at(Address address) const;

  Ranges ranges_;
  std::map<Address, Snapshot::Block> blocks_;
  Bytes reserved_ = 0;
};

}  // namespace memcast
