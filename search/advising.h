// Finds the cheapest changes that make a job fit.
#pragma once

#include <optional>
#include <set>

#include "report/search/advice_report.h"
#include "search/source.h"

namespace memcast {

/// From the cheapest to the dearest. The first four cost nothing.
enum class RemedyKind : std::uint8_t {
  kAllocator,
  kGradients,
  kFused,
  kChannelsLast,
  kChunkedLoss,
  kPrecision,
  kEightBit,
  kCheckpoint,
  kInBackward,
  kSplit,
  kQlora,
  kCards
};

inline constexpr auto kRemedyKinds = std::to_array<Named<RemedyKind>>({
    {"allocator", RemedyKind::kAllocator},
    {"gradients", RemedyKind::kGradients},
    {"fused", RemedyKind::kFused},
    {"channels-last", RemedyKind::kChannelsLast},
    {"chunked-loss", RemedyKind::kChunkedLoss},
    {"precision", RemedyKind::kPrecision},
    {"8bit", RemedyKind::kEightBit},
    {"checkpoint", RemedyKind::kCheckpoint},
    {"in-backward", RemedyKind::kInBackward},
    {"split", RemedyKind::kSplit},
    {"qlora", RemedyKind::kQlora},
    {"cards", RemedyKind::kCards},
});

struct AdviceOptions {
  std::optional<Bytes>
      max_peak;  ///< For the device total. Otherwise the job's memory, less its headroom, is the budget.
  std::set<RemedyKind> ruled_out;
};

/// Leaves the report's `command` empty. Throws BadInput or CannotTell.
AdviceReport advise(const Source& source, const Job& job, const AdviceOptions& options = {});

/// The same, while a fork tries each change alone. This process must not have recorded a job yet.
AdviceReport advise_side_by_side(const OpenSource& open, const Job& job, const AdviceOptions& options);

}  // namespace memcast
