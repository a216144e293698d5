#include "script/recorder/allocations.h"

#include <c10/core/AllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <bit>
#include <deque>
#include <map>

#include "script/recorder/journal.h"
#include "script/recorder/operators.h"
#include "script/recorder/private_pools.h"
#include "script/recorder/workspaces.h"

namespace memcast {
namespace {

using namespace c10::CachingDeviceAllocator;      // NOLINT(google-build-using-namespace): releases differ in which
using namespace c10::cuda::CUDACachingAllocator;  // NOLINT(google-build-using-namespace): of them has TraceEntry.

/// The allocator tells of a request, and not of the block that it gets. That shows in its running total, once the
/// request has been served. Reading its peaks would not do: the script may reset them, or print them.
class AllocationLog {
 public:
  void on_entry(const TraceEntry& entry) {
    if (!journal().is_active) return;
    const Bytes total = total_allocated(entry.device_);
    const std::scoped_lock lock(journal().mutex);
    Card& card = cards_[entry.device_];
    const auto bytes = static_cast<Bytes>(entry.size_);
    const auto* address = std::bit_cast<const void*>(entry.addr_);
    if (entry.action_ == TraceEntry::FREE_COMPLETED) complete(card, address);
    if (const auto released = std::exchange(card.just_released, std::nullopt)) hold(card, *released);
    follow_private_pools(card, entry);
    switch (entry.action_) {
      case TraceEntry::ALLOC:
        allocate(card, entry);
        break;
      case TraceEntry::FREE_REQUESTED:
        release(card, address, bytes);
        break;
      case TraceEntry::SEGMENT_ALLOC:
      case TraceEntry::SEGMENT_MAP:
        reserve(entry.device_, bytes);
        break;
      case TraceEntry::SEGMENT_FREE:
      case TraceEntry::SEGMENT_UNMAP:
        reserve(entry.device_, -bytes);
        break;
      case TraceEntry::OOM:
        journal().log.write(Entry::kOutOfMemory, {bytes});
        break;
      default:
        break;
    }
    settle(card, total);
  }

  /// Once no more entries come. Gives the retries of the card that had most.
  std::int64_t finish() {
    std::int64_t retries = 0;
    for (auto& [index, card] : cards_) {
      const auto stats = getDeviceStats(index);
      retries = std::max(retries, stats.num_alloc_retries);
      const std::scoped_lock lock(journal().mutex);
      settle(card, stats.allocated_bytes.front().allocated);
    }
    return retries;
  }

 private:
  using Block = std::pair<const void*, std::int64_t>;  ///< Its address and its storage.

  static constexpr std::int64_t kNoStorage = -1;

  struct Card {
    Bytes total = 0;
    Bytes reserved = 0;
    std::deque<std::pair<std::int64_t, Bytes>> unsettled;
    std::map<const void*, std::int64_t> streams;
    PrivatePools private_pools;
    std::optional<Block> just_released;  ///< Unless the next entry completes that, the block is held.
    std::map<const void*, std::int64_t> held;
  };

  static Bytes total_allocated(c10::DeviceIndex card) { return getDeviceStats(card).allocated_bytes.front().allocated; }

  static void settle(Card& card, Bytes total) {
    if (total == card.total || card.unsettled.empty()) return;
    const auto [storage, requested] = card.unsettled.front();
    if (storage != kNoStorage)
      journal().log.write(Entry::kBlock, {storage, std::max(total - card.total, round_to_block(requested))});
    card.unsettled.pop_front();
    card.total = total;
  }

  static void follow_private_pools(Card& card, const TraceEntry& entry) {
    PrivatePools& pools = card.private_pools;
    const Bytes before = pools.kept();
    const auto bytes = static_cast<Bytes>(entry.size_);
    const auto is = [&](auto... actions) { return ((entry.action_ == actions) || ...); };
    if (is(TraceEntry::SEGMENT_FREE, TraceEntry::SEGMENT_UNMAP)) pools.remove_memory(entry.addr_, bytes);
    if (PrivatePools::is_private(entry.mempool_)) {
      if (is(TraceEntry::SEGMENT_ALLOC, TraceEntry::SEGMENT_MAP)) pools.add_memory(entry.mempool_, entry.addr_, bytes);
      if (is(TraceEntry::ALLOC)) pools.add_block(entry.mempool_, entry.addr_, bytes);
      if (is(TraceEntry::FREE_COMPLETED)) pools.remove_block(entry.mempool_, entry.addr_);
    }
    if (is(TraceEntry::ALLOC)) pools.drop_spare_memory(entry.device_);
    if (const Bytes change = pools.kept() - before; change > 0) {
      journal().log.write(Entry::kPoolGrows, {change, is_being_captured(entry.stream_) ? 1 : 0, entry.device_});
    } else if (change < 0) {
      journal().log.write(Entry::kPoolSpare, {-change, entry.device_});
    }
  }

  static void allocate(Card& card, const TraceEntry& entry) {
    Journal& all = journal();
    const auto bytes = static_cast<Bytes>(entry.size_);
    if (is_in_cudnn_search()) {
      all.log.write(Entry::kSearch, {bytes, entry.device_});
      card.unsettled.emplace_back(kNoStorage, bytes);
      return;
    }
    note_possible_workspace(std::bit_cast<const char*>(entry.addr_), bytes);
    const std::int64_t stream = PrivatePools::is_private(entry.mempool_)
                                    ? kPrivateStream
                                    : card.streams.try_emplace(entry.stream_, std::ssize(card.streams)).first->second;
    note_allocation_by_operator();
    all.log.write(Entry::kAllocate, {bytes, stream, entry.device_});
    all.pace.on_allocation(bytes, all.live_bytes += bytes);
    card.unsettled.emplace_back(all.storages_made, bytes);
    all.unknowns[all.storages_made].loose_bytes = bytes;
    all.loose_bytes += bytes;
    all.storages[std::bit_cast<const void*>(entry.addr_)] = all.storages_made++;
  }

  static void release(Card& card, const void* address, Bytes bytes) {
    if (const auto storage = journal().storages.extract(address)) {
      journal().log.write(Entry::kRelease, {storage.mapped()});
      if (is_collecting) journal().log.write(Entry::kCollected, {storage.mapped()});
      journal().live_bytes -= bytes;
      journal().loose_bytes -= journal().unknowns.extract(storage.mapped()).mapped().loose_bytes;
      card.just_released = {address, storage.mapped()};
    }
  }

  static void hold(Card& card, const Block& block) {
    journal().log.write(Entry::kHeld, {block.second});
    card.held.insert(block);
  }

  static void complete(Card& card, const void* address) {
    if (card.just_released && card.just_released->first == address) card.just_released.reset();
    if (const auto storage = card.held.extract(address)) journal().log.write(Entry::kReusable, {storage.mapped()});
  }

  void reserve(c10::DeviceIndex card, Bytes change) {
    journal().log.write(Entry::kReserved, {cards_[card].reserved += change, card});
    journal().pace.on_reserved(reserved_ += change);
  }

  std::map<c10::DeviceIndex, Card> cards_;
  Bytes reserved_ = 0;  ///< On all of them.
};

AllocationLog& allocation_log() {
  static auto* instance = new AllocationLog;
  return *instance;
}

}  // namespace

bool watch_allocations() {
  if (name() != "native") return false;
  attachAllocatorTraceTracker([](const TraceEntry& entry) { allocation_log().on_entry(entry); });
  return true;
}

void finish_allocations() {
  const std::int64_t retries = allocation_log().finish();
  const std::scoped_lock lock(journal().mutex);
  journal().log.fact("allocator", c10::CachingAllocator::getAllocatorSettings());
  journal().log.fact("retries", std::to_string(retries));
}

}  // namespace memcast
