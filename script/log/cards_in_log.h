// A process may spread its tensors over several cards, and a recording is of one.
#pragma once

#include <set>

#include "script/log/log.h"

namespace memcast {

/// Those that it has allocated on.
std::set<int> cards_in(const Log& log);

/// The log that the process would have written with only that card's storages.
Log log_of_card(const Log& log, int card);

}  // namespace memcast
