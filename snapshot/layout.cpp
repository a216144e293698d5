#include "snapshot/layout.h"

#include <algorithm>

namespace memcast {

Layout::Ranges::const_iterator Layout::range_at(Address address) const {
  const auto after = ranges_.upper_bound(address);
  const bool is_within = after != ranges_.begin() && address < std::prev(after)->first + std::prev(after)->second.bytes;
  return is_within ? std::prev(after) : ranges_.end();
}

void Layout::add_memory(Address address, Range range) {
  remove_memory(address, range.bytes);
  reserved_ += range.bytes;
  const auto joins = [&](Ranges::const_iterator other) {
    return other != ranges_.end() && range.is_expandable && other->second.is_expandable &&
           other->second.stream == range.stream && other->second.is_small == range.is_small;
  };
  for (const auto neighbour : {range_at(address + range.bytes), range_at(address - 1)}) {
    if (range.bytes == 0 || !joins(neighbour)) continue;
    address = std::min(address, neighbour->first);
    range.bytes += neighbour->second.bytes;
    ranges_.erase(neighbour);
  }
  if (range.bytes > 0) ranges_[address] = range;
}

void Layout::remove_memory(Address address, Bytes bytes) {
  const Address end = address + bytes;
  auto next = range_at(address) != ranges_.end() ? range_at(address) : ranges_.lower_bound(address);
  while (bytes > 0 && next != ranges_.end() && next->first < end) {
    const auto [start, range] = *next;
    next = ranges_.erase(next);
    reserved_ -= std::min(end, start + range.bytes) - std::max(address, start);
    const auto keep = [&, &whole = range](Address from, Address to) {
      if (from < to) ranges_.emplace(from, whole).first->second.bytes = to - from;
    };
    keep(start, address);
    keep(end, start + range.bytes);
  }
}

void Layout::hold(Address address) {
  if (const auto block = blocks_.find(address); block != blocks_.end()) block->second.is_held = true;
}

std::optional<Bytes> Layout::free_from(Address address) const {
  const auto range = range_at(address);
  if (range == ranges_.end() || range->second.is_expandable) return std::nullopt;
  const auto next = blocks_.upper_bound(address);
  const Address end = range->first + range->second.bytes;
  return (next != blocks_.end() ? std::min(next->first, end) : end) - address;
}

Bytes Layout::largest_free_block() const {
  Bytes largest = 0;
  for (const Snapshot::Segment& segment : segments()) {
    Address start = segment.address;
    for (const Snapshot::Block& block : segment.blocks)
      largest = std::max(largest, block.address - std::exchange(start, block.address + block.bytes));
    largest = std::max(largest, segment.address + segment.bytes - start);
  }
  return largest;
}

std::vector<Snapshot::Segment> Layout::segments() const {
  std::vector<Snapshot::Segment> all;
  for (const auto& [address, range] : ranges_) {
    all.push_back({address, range.bytes, range.stream, range.is_small, range.is_expandable});
    for (auto block = blocks_.lower_bound(address); block != blocks_.lower_bound(address + range.bytes); ++block)
      all.back().blocks.push_back(block->second);
  }
  return all;
}

}  // namespace memcast
