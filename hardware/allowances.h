// Margins for what cuDNN and NCCL take. They count towards whether a job fits, and are in no allocator's figure.
#pragma once

#include "support/bytes.h"

namespace memcast {

/// For the workspace of one pass of a convolution, from the bytes of the tensors on its two sides. With
/// `cudnn.benchmark`, cuDNN may pick Winograd's algorithm for 3x3 kernels, which turns each 2x2 tile into 4x4.
constexpr Bytes convolution_allowance(Bytes input, Bytes output, bool is_autotuned = false) {
  return (input + output) * (is_autotuned ? 4 : 1);
}

/// docs/multi-gpu.md has the reports that these are the highest of. A quiet group has one rank, or is never used.
constexpr Bytes nccl_allowance(std::int64_t groups, std::int64_t quiet_groups, bool has_all_to_all) {
  constexpr Bytes kForEachGroup = 1'600'000'000;
  constexpr Bytes kForQuietGroup = 512 * kMiB;
  constexpr Bytes kForAllToAll = 3'280'000'000;
  return (groups * kForEachGroup) + (quiet_groups * kForQuietGroup) + (has_all_to_all ? kForAllToAll : 0);
}

}  // namespace memcast
