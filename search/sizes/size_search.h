// Finds the largest size that fits, with few trials. It knows nothing of models.
#pragma once

#include <functional>
#include <map>

#include "report/search/fit_report.h"

namespace memcast {

struct SizeSearch {
  std::map<std::int64_t, Trial> trials;
  std::optional<std::int64_t> largest;
  bool nothing_larger_fits = false;
};

/// Beyond this, a dimension that has not filled the card is taken not to bear on memory.
inline constexpr std::int64_t kLargestSize = std::int64_t{1} << 40U;

/// Tries only multiples of `unit`, or of what the model turns out to want. Live bytes are taken to grow with the size.
/// Whether a size fits need not follow them, so the sizes around the answer are tried too.
SizeSearch search_sizes(const std::function<Trial(std::int64_t)>& try_size, std::int64_t unit);

}  // namespace memcast
