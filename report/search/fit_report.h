// The answers of `memcast fit`.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "report/profile/profile.h"
#include "report/text/style.h"

namespace memcast {

/// One size that was estimated.
struct Trial {
  std::int64_t size = 0;
  bool fits = false;
  Peak peak;
  Bytes usable = 0;
  int malloc_retries = 0;
  Confidence confidence = Confidence::kExact;
  std::string rejection;              ///< The model's error, if it does not take this size. Then there are no figures.
  std::vector<std::string> cards;     ///< In a sweep, those that it fits on.
  std::optional<HeavierJob> heavier;  ///< In a sweep, where only that keeps it from fitting.
  std::optional<Serving> serving;
};

struct FitReport {
  std::string dimension;
  double headroom = 0;
  std::int64_t requests = 1;  ///< For a server.
  bool is_sweep = false;
  std::optional<std::int64_t> largest;
  bool counts_cards = false;  ///< Then the answer is the fewest, and not the largest.
  std::optional<std::int64_t> fewest_cards;
  bool nothing_larger_fits = false;  ///< Every larger size was tried, up to one whose live bytes alone are too many.
  std::vector<Trial> trials;         ///< From small to large.
  Profile profile;                   ///< Of the largest that fits, or else of the smallest that runs.
  /// Where the answer is for heavier choices than the defaults: that job, at the size which fits with the defaults.
  std::optional<HeavierJob> heavier;
  std::int64_t largest_with_defaults = 0;
  std::map<std::string, std::string> skipped_cards;  ///< In a sweep, each with the reason.
};

std::string render_terminal(const FitReport& report, Colour colour);
std::string render_json(const FitReport& report);

}  // namespace memcast
