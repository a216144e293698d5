// A cause of a job's peak, with what to do about it. docs/out-of-memory.md describes each kind.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "support/bytes.h"

namespace memcast {

enum class Cause : std::uint8_t {
  kLoaded,
  kException,
  kGarbage,
  kKeptResults,
  kNoBackward,
  kEarlierModels,
  kCopyOfWeights,
  kAttention,
  kLogits,
  kOptimizerTemporaries,
  kKvCache,
  kUnusualBatch,
  kLargeResult,
  kUnused,
  kCategory,  ///< Nothing is amiss, and the job is too large.
};

std::span<const std::string_view> names_of(Cause cause);

inline constexpr std::size_t kMostFindings = 3;

struct Finding {
  Cause cause = Cause::kCategory;
  Bytes bytes = 0;
  std::string text;  ///< A sentence or two, to follow the size.
  std::string fix;
  std::string source;  ///< The user's line.
  std::string library_source;
  std::string kept_by;  ///< The variable, attribute or container.
};

}  // namespace memcast
