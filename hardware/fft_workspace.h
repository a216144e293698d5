// Only cuFFT knows the size of a transform's workspace. docs/reference/values.md explains this allowance.
#pragma once

#include <cstdint>
#include <span>

#include "support/bytes.h"

namespace memcast {

inline constexpr const char* kFftAssumption =
    "cuFFT's workspace is an allowance: 2 complex numbers for each point, or 8 if a size has a prime factor above 7";

inline Bytes fft_workspace(std::span<const std::int64_t> sizes, std::int64_t batch, Bytes complex_number) {
  Bytes points = batch;
  bool has_small_factors = true;
  for (std::int64_t size : sizes) {
    points *= size;
    for (const int factor : {2, 3, 5, 7}) {
      while (size > 1 && size % factor == 0) size /= factor;
    }
    has_small_factors = has_small_factors && size == 1;
  }
  return points * complex_number * (has_small_factors ? 2 : 8);
}

}  // namespace memcast
