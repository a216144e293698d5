#include "search/sizes/size_search.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace memcast {
namespace {

constexpr std::int64_t kLargestStart = 1024;  // Batch norm rejects a batch of 1, and pooling a small image.
constexpr std::int64_t kSmallSizes = 32;      // Each is tried, as a model may want a multiple of any.
constexpr std::int64_t kMostGrowth = 16;
constexpr int kTrialsAbove = 4;
constexpr int kTrialsBelow = 1;

/// Works in counts of the unit.
class Searcher {
 public:
  Searcher(const std::function<Trial(std::int64_t)>& try_size, std::int64_t unit) : try_size_(try_size), unit_(unit) {}

  SizeSearch run() {
    std::int64_t low = 1;
    while (low < kLargestStart && !at(low).rejection.empty()) low = low < kSmallSizes ? low + 1 : 2 * low;
    if (!at(low).rejection.empty()) return std::move(result_);
    const std::int64_t smallest = low;
    if (at(low).fits) {
      std::int64_t high = grow(low);
      if (at(high).fits) {
        result_.largest = high * unit_;
        return std::move(result_);
      }
      narrow(low, high);
    }
    const std::int64_t best = look_above(low);
    for (std::int64_t count = best - 1; count >= std::max(best - kTrialsBelow, smallest); --count) at(count);
    if (at(best).fits) result_.largest = best * unit_;
    return std::move(result_);
  }

 private:
  const Trial& at(std::int64_t count) {
    const auto known = result_.trials.find(count * unit_);
    return known != result_.trials.end() ? known->second : result_.trials[count * unit_] = try_size_(count * unit_);
  }

  /// Where the line through two trials' live bytes meets the capacity. It is not finite for a level line.
  double crossing(std::int64_t first, std::int64_t second) {
    const auto spare = [&](std::int64_t count) {
      return static_cast<double>(at(count).usable - at(count).peak.least_allocated());
    };
    return static_cast<double>(first) +
           (static_cast<double>(second - first) * spare(first) / (spare(first) - spare(second)));
  }

  static std::int64_t within(double count, std::int64_t lowest, std::int64_t highest) {
    if (!std::isfinite(count) || count < 0) return highest;
    return static_cast<std::int64_t>(std::clamp(count, static_cast<double>(lowest), static_cast<double>(highest)));
  }

  /// Raises `low` while it fits, and returns the first size that does not.
  std::int64_t grow(std::int64_t& low) {
    std::int64_t next = low * kMostGrowth;
    while (at(next).fits && next < kLargestSize / unit_) {
      const double crossed = crossing(low, next) + 1;
      low = next;
      next = within(crossed, low + 1 + (low / 16), low * kMostGrowth);
    }
    return next;
  }

  /// Until they are neighbours. Fragmentation mostly costs a few percent, so it steps down from the crossing.
  void narrow(std::int64_t& low, std::int64_t& high) {
    for (int round = 0; high - low > 1; ++round) {
      const Trial& failed = at(high);
      double guess = static_cast<double>(low + high) / 2;
      if (round < 4 && failed.rejection.empty()) {
        guess = failed.peak.least_allocated() > failed.usable ? crossing(low, high)
                                                              : std::max(guess, static_cast<double>(high) * 0.95);
      }
      const std::int64_t middle = within(guess, low + 1, high - 1);
      (at(middle).fits ? low : high) = middle;
    }
  }

  /// A size that fits beyond some that do not starts the search again from there.
  std::int64_t look_above(std::int64_t best) {
    for (std::int64_t count = best + 1; count <= best + kTrialsAbove; ++count) {
      const Trial& trial = at(count);
      result_.nothing_larger_fits = trial.rejection.empty() && trial.peak.least_allocated() > trial.usable;
      if (result_.nothing_larger_fits) break;
      if (!trial.fits) continue;
      const auto failed = std::find_if(result_.trials.upper_bound(trial.size), result_.trials.end(),
                                       [](const auto& entry) { return !entry.second.fits; });
      std::int64_t high = failed != result_.trials.end() ? failed->first / unit_ : grow(count);
      narrow(count, high);
      best = count;
    }
    return best;
  }

  const std::function<Trial(std::int64_t)>& try_size_;
  std::int64_t unit_;
  SizeSearch result_;
};

}  // namespace

SizeSearch search_sizes(const std::function<Trial(std::int64_t)>& try_size, std::int64_t unit) {
  const SizeSearch found = Searcher(try_size, unit).run();
  // If all that the model took were multiples of something larger, its rejections were of the sizes between.
  std::int64_t common = 0;
  bool has_rejections = false;
  for (const auto& [size, trial] : found.trials) {
    has_rejections = has_rejections || !trial.rejection.empty();
    if (trial.rejection.empty()) common = std::gcd(common, size);
  }
  return has_rejections && common > unit ? search_sizes(try_size, common) : found;
}

}  // namespace memcast
