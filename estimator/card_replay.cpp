#include "estimator/card_replay.h"

#include <algorithm>

#include "estimator/phantom/torch_release.h"

namespace memcast {

CardReplay replay_on_card(const Trace& trace, const Job& job) {
  AllocatorSettings settings = parse_allocator_settings(job.allocator);
  settings.prefers_oldest_segment = modelled_release().prefers_oldest_segment;
  CardReplay result{.figures = replay(trace, settings)};
  const Bytes allowance = result.figures.cudnn_allowance;
  result.usable = std::max<Bytes>(
      job.usable_memory.value_or(job.card.total - job.card.context - allowance) - job.headroom_bytes(), 0);
  if (result.figures.peak.reserved <= result.usable) return result;

  Replay limited = replay(trace, settings, result.usable);
  result.failure = limited.failure;
  result.retries = limited.failure ? limited.failure->retries : limited.retries;
  if (!limited.failure) {
    result.figures = std::move(limited);
    result.figures.cudnn_allowance = allowance;  // The one that the limit was set by.
  }
  return result;
}

}  // namespace memcast
