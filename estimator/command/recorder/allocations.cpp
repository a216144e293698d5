#include "estimator/command/recorder/allocations.h"

#include <c10/core/AllocatorConfig.h>
#include <c10/cuda/CUDACachingAllocator.h>

#include <bit>
#include <deque>
#include <map>

#include "estimator/command/recorder/journal.h"
#include "estimator/command/recorder/operators.h"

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
    if (entry.device_ != 0 && entry.action_ == TraceEntry::ALLOC) journal().log.fact("lacks", "a second GPU");
    const auto bytes = static_cast<Bytes>(entry.size_);
    switch (entry.action_) {
      case TraceEntry::ALLOC:
        allocate(std::bit_cast<const void*>(entry.addr_), bytes, {entry.stream_, entry.mempool_});
        break;
      case TraceEntry::FREE_REQUESTED:
        release(std::bit_cast<const void*>(entry.addr_), bytes);
        break;
      case TraceEntry::SEGMENT_ALLOC:
      case TraceEntry::SEGMENT_MAP:
        reserve(bytes);
        break;
      case TraceEntry::SEGMENT_FREE:
      case TraceEntry::SEGMENT_UNMAP:
        reserve(-bytes);
        break;
      case TraceEntry::OOM:
        journal().log.write(Entry::kOutOfMemory, {bytes});
        break;
      default:
        break;
    }
    settle(total);
  }

  static Bytes total_allocated(c10::DeviceIndex card) { return getDeviceStats(card).allocated_bytes.front().allocated; }

  void settle(Bytes total) {
    if (total == total_ || unsettled_.empty()) return;
    const auto [storage, requested] = unsettled_.front();
    journal().log.write(Entry::kBlock, {storage, std::max(total - total_, round_to_block(requested))});
    unsettled_.pop_front();
    total_ = total;
  }

 private:
  using Pool = std::pair<const void*, c10::MempoolId_t>;

  void allocate(const void* address, Bytes bytes, const Pool& pool) {
    Journal& all = journal();
    note_allocation_by_operator();
    all.log.write(Entry::kAllocate, {bytes, pools_.try_emplace(pool, std::ssize(pools_)).first->second});
    all.pace.on_allocation(bytes, all.live_bytes += bytes);
    unsettled_.emplace_back(count_, bytes);
    all.storages[address] = count_++;
  }

  static void release(const void* address, Bytes bytes) {
    if (const auto storage = journal().storages.extract(address)) {
      journal().log.write(Entry::kRelease, {storage.mapped()});
      journal().live_bytes -= bytes;
    }
  }

  void reserve(Bytes change) {
    journal().log.write(Entry::kReserved, {reserved_ += change});
    journal().pace.on_reserved(reserved_);
  }

  std::int64_t count_ = 0;
  Bytes total_ = 0;
  Bytes reserved_ = 0;
  std::deque<std::pair<std::int64_t, Bytes>> unsettled_;
  std::map<Pool, std::int64_t> pools_;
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
  const Bytes total = AllocationLog::total_allocated(0);
  const int retries = static_cast<int>(getDeviceStats(0).num_alloc_retries);
  const std::scoped_lock lock(journal().mutex);
  allocation_log().settle(total);
  journal().log.fact("allocator", c10::CachingAllocator::getAllocatorSettings());
  journal().log.fact("retries", std::to_string(retries));
}

}  // namespace memcast
