// Stands in for what NCCL and Gloo do, below PyTorch's own distributed layer.
//
// Every rank's share is taken to equal this one's. Only what one rank tells others, in a broadcast, a scatter or a
// send, really travels, if it is small and both ranks are being run.
#pragma once

#include <cstdint>

namespace memcast {

enum class GroupUse : std::uint8_t { kOnHost, kOnCard, kAllToAll, kUnevenAllToAll };
enum class Delivery : std::int8_t { kUnknownValues = -1, kNoSender, kDelivered };

/// Python's side. Ranks are those within the group, and a receiver of -1 is every rank.
struct Peers {
  void (*on_use)(const char* group, GroupUse use) = nullptr;  ///< Once for each group and use.
  void (*meet)(const char* group) = nullptr;
  void (*post)(const char* group, int sender, int receiver, const void* bytes_or_null, std::int64_t size) = nullptr;
  Delivery (*fetch)(const char* group, int sender, int receiver, void* bytes, std::int64_t size) = nullptr;
};

void stand_in_for_collectives(const Peers& peers);

}  // namespace memcast
