#include "search/sizes/length_search.h"

#include <algorithm>

namespace memcast {

SizeSearch search_lengths(const std::function<Trial(std::int64_t)>& try_length, const Trial& first,
                          std::int64_t requests, std::int64_t unit) {
  constexpr std::size_t kMostTrials = 8;
  constexpr std::int64_t kBlock = 16;  // A request takes whole blocks of the cache.
  const std::int64_t step = unit > 1 ? unit : kBlock;
  SizeSearch search;
  std::int64_t too_long = kLargestSize;
  for (Trial trial = first;;) {
    search.trials[trial.size] = trial;
    if (trial.fits) search.largest = trial.size;
    if (!trial.fits) too_long = trial.size;
    std::int64_t next = trial.size / 2;
    if (const auto& serving = trial.serving) {
      next = std::max(serving->kv_tokens, serving->longest_length.value_or(0)) / requests;
      if (serving->length_of_model > 0) next = std::min(next, serving->length_of_model);
    }
    next = std::min(next, too_long - 1) / step * step;
    if (next <= search.largest.value_or(0) || search.trials.size() == kMostTrials) break;
    trial = try_length(next);
  }
  search.nothing_larger_fits = true;
  return search;
}

}  // namespace memcast
