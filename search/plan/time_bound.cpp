#include "search/plan/time_bound.h"

namespace memcast {
namespace {

/// Those that it reaches from neighbour to neighbour, with itself.
std::set<int> pipeline_of(int rank, const std::map<int, Work>& by_rank) {
  std::set<int> stages{rank};
  for (std::vector<int> waiting{rank}; !waiting.empty();) {
    const auto stage = by_rank.find(waiting.back());
    waiting.pop_back();
    if (stage == by_rank.end()) continue;
    for (const int neighbour : stage->second.neighbours) {
      if (stages.insert(neighbour).second) waiting.push_back(neighbour);
    }
  }
  return stages;
}

TimeBound bound_of(const Work& work, const Rates& rates) {
  const Work::Counts& counts = work.counts;
  return {.arithmetic = (counts[Work::kInFloat32] / rates.float32) +
                        (counts[Work::kInTensorFloat] / rates.tensor_float) + (counts[Work::kInHalf] / rates.half) +
                        (counts[Work::kInBytes] / rates.bytes),
          .awaited = std::max(counts[Work::kAwaitedWithin] / rates.within_machine,
                              counts[Work::kAwaitedBetween] / rates.between_machines),
          .within_machine = counts[Work::kSentWithin] / rates.within_machine,
          .between_machines = counts[Work::kSentBetween] / rates.between_machines,
          .operations = work.arithmetic()};
}

}  // namespace

TimeBound time_bound(const std::map<int, Work>& by_rank, const Rates& rates) {
  TimeBound slowest;
  for (const auto& [rank, work] : by_rank) {
    TimeBound bound = bound_of(work, rates);
    double stages = 0;
    for (const int stage : pipeline_of(rank, by_rank)) {
      if (!by_rank.contains(stage)) continue;
      bound.forward_operations += by_rank.at(stage).counts[Work::kInForward];
      ++stages;
    }
    bound.forward_operations /= stages;
    // The first micro-batch must reach the last stage, and the last must come back.
    bound.idle_share = (stages - 1) / (std::max(work.counts[Work::kBackwardPasses], 1.0) + stages - 1);
    if (bound.seconds() >= slowest.seconds()) slowest = bound;
  }
  return slowest;
}

}  // namespace memcast
