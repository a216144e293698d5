// Tells which rank and card each log is of.
#pragma once

#include "estimator/command/log/log.h"
#include "report/profile/profile.h"

namespace memcast {

struct CardLog {
  Seat seat;
  Log log;
};

/// With `only_rank`, the others are left out. Throws BadInput if none is left, and CannotTell if two processes use one
/// card at once.
std::vector<CardLog> seated(std::vector<Log> logs, std::optional<int> only_rank);

}  // namespace memcast
