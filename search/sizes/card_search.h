#pragma once

#include "search/sizes/size_search.h"

namespace memcast {

/// Tries multiples of `unit`, to find the fewest cards on which a job fits. It gives up once more cards save nothing.
std::map<std::int64_t, Trial> search_cards(const std::function<Trial(std::int64_t)>& try_count, std::int64_t unit);

}  // namespace memcast
