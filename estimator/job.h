#pragma once

#include "estimator/cards.h"
#include "step/workload.h"

namespace memcast {

/// A workload, and the card that it is estimated for.
struct Job : Workload {
  Card card = find_card(kDefaultCard);
  double headroom = 0;  ///< The share of the card, or of the usable memory that was given, to leave free.
};

}  // namespace memcast
