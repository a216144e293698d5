// Finds the longest length at which a server holds a number of requests.
#pragma once

#include "search/sizes/size_search.h"

namespace memcast {

inline constexpr std::int64_t kFirstLength = 2048;

/// The cache's size hardly depends on the length, so one trial nearly tells the answer. `first` has been tried.
SizeSearch search_lengths(const std::function<Trial(std::int64_t)>& try_length, const Trial& first,
                          std::int64_t requests, std::int64_t unit);

}  // namespace memcast
