// The most that a card can do in a second, from its data sheet.
#pragma once

#include "hardware/cards.h"

namespace memcast {

struct Rates {
  // Multiplications and additions, without sparsity.
  double float32 = 0;
  double tensor_float = 0;
  double half = 0;
  double bytes = 0;

  // Bytes that one card sends.
  double within_machine = 0;
  double between_machines = 0;
};

Rates rates_of(const Card& card);

}  // namespace memcast
