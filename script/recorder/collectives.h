// Stands in for what NCCL and Gloo do, below PyTorch's own distributed layer.
//
// Small tensors really travel between the ranks that are being run. In a gather or a reduction only whole numbers do,
// since sizes follow from those, and every other share is taken to equal this rank's.
#pragma once

#include <cstdint>

namespace memcast {

enum class GroupUse : std::uint8_t { kOnHost, kOnCard, kAllToAll, kUnevenAllToAll, kGather, kScatter, kSend, kReceive };

/// Python's side. Ranks are those within the group, and a receiver of -1 is every rank.
struct Peers {
  /// With the root or the other end, or -1. It is called for every send and receive, and once for any other use.
  void (*on_use)(const char* group, GroupUse use, int rank) = nullptr;
  bool (*is_nccl2)(const char* group) = nullptr;      ///< The backend that "nccl" names from PyTorch 2.15 on.
  void (*on_lost_values)(bool is_on_host) = nullptr;  ///< The script may read a tensor that a real job would fill.
  void (*meet)(const char* group) = nullptr;
  void (*involve)(const char* group, int rank) = nullptr;  ///< That rank has a part of its own, so it must run.
  void (*post)(const char* group, int sender, int receiver, const void* bytes_or_null, std::int64_t size) = nullptr;
  bool (*fetch)(const char* group, int sender, int receiver, void* bytes, std::int64_t size) = nullptr;
  void (*exchange)(const char* group, const void* own_or_null, std::int64_t size, void* all_shares) = nullptr;
  int (*rank_in_job)(const char* group, int rank) = nullptr;
  int (*ranks_per_machine)() = nullptr;
};

void stand_in_for_collectives(const Peers& peers);

}  // namespace memcast
