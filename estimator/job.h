#pragma once

#include "estimator/cards.h"
#include "step/workload.h"

namespace memcast {

/// A workload, and the card that it is estimated for.
struct Job : Workload {
  Card card = find_card(kDefaultCard);
};

}  // namespace memcast
