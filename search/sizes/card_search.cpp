#include "search/sizes/card_search.h"

namespace memcast {

std::map<std::int64_t, Trial> search_cards(const std::function<Trial(std::int64_t)>& try_count, std::int64_t unit) {
  constexpr std::int64_t kMostCards = 4096;
  constexpr int kMostUselessDoublings = 3;
  constexpr double kLeastSaving = 0.01;
  std::map<std::int64_t, Trial> trials;
  const auto attempt = [&](std::int64_t units) -> const Trial& {
    return trials[units * unit] = try_count(units * unit);
  };

  std::int64_t enough = 1;
  auto least_need = static_cast<double>(kMostBytes);
  for (int useless = 0;; enough *= 2) {
    const Trial& trial = attempt(enough);
    if (trial.fits) break;
    const auto need = static_cast<double>(trial.peak.allocated);
    const bool has_saved = trial.rejection.empty() && need < (1 - kLeastSaving) * least_need;
    if (has_saved) least_need = need;
    useless = has_saved ? 0 : useless + 1;
    if (useless == kMostUselessDoublings || 2 * enough * unit > kMostCards) return trials;
  }
  for (std::int64_t too_few = enough / 2; enough - too_few > 1;) {
    const std::int64_t middle = (too_few + enough) / 2;
    (attempt(middle).fits ? enough : too_few) = middle;
  }
  return trials;
}

}  // namespace memcast
