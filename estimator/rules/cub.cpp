#include "estimator/rules/cub.h"

#include <algorithm>
#include <initializer_list>

#include "estimator/rules/kit.h"

namespace memcast::rules::cub {
namespace {

/// Items per thread block, for elements of up to 4 bytes and of 8.
struct Tile {
  int64_t narrow = 0;
  int64_t wide = 0;

  [[nodiscard]] int64_t count_for(int64_t items, Bytes element_bytes) const {
    return ceil_div(items, element_bytes <= 4 ? narrow : wide);
  }
};

struct Tuning {
  int from_capability = 0;
  Tile sort;
  Tile unique;
};

// CUB tunes its tiles for each architecture. These were read from the null GPU with CUDA 12.9.
constexpr auto kTunings = std::to_array<Tuning>({
    {100, {6528, 4608}, {3584, 1920}},
    {90, {6528, 4608}, {3584, 2240}},
    {86, {6528, 3840}, {352, 160}},
    {80, {6528, 3840}, {1408, 896}},
    {0, {11776, 2816}, {352, 160}},
});
constexpr Tile kScanTile{1920, 896};
constexpr Tile kSortInOneBlock{4864, 2304};

constexpr Bytes kAlignment = 256;
constexpr int64_t kPaddingTiles = 32;  // A tile looks back over a warp's width of others.
constexpr int64_t kBitsPerPass = 8;
constexpr int64_t kDigits = 256;

const Tuning& tuning() {
  return *std::ranges::find_if(kTunings, [](const Tuning& row) { return card().capability >= row.from_capability; });
}

/// CUB aligns each part, and asks for enough to align the start too.
void take_parts(std::initializer_list<Bytes> parts) {
  Bytes total = kAlignment - 1;
  for (const Bytes part : parts) total += round_up(part, kAlignment);
  raw_bytes(total);
}

}  // namespace

void radix_sort_pairs(int64_t count, Bytes key_bytes, int64_t key_bits) {
  if (kSortInOneBlock.count_for(count, key_bytes) <= 1) {
    raw_bytes(1);
    return;
  }
  const int64_t passes = ceil_div(key_bits, kBitsPerPass);
  const Bytes histograms = passes * kDigits * 8;
  const Bytes look_back = tuning().sort.count_for(count, key_bytes) * kDigits * 4;
  const Bytes second_buffer = passes > 1 ? count * key_bytes : 0;
  const Bytes counters = passes * 4;
  take_parts({histograms, look_back, second_buffer, second_buffer, counters});
}

void unique_by_key(int64_t count, Bytes key_bytes) {
  take_parts({(tuning().unique.count_for(count, key_bytes) + kPaddingTiles) * 8, kAlignment});
}

// Each tile publishes a value and a status of the same width.
void scan(int64_t count, Bytes element_bytes) {
  take_parts({(kScanTile.count_for(count, element_bytes) + kPaddingTiles) * 2 * element_bytes});
}

}  // namespace memcast::rules::cub
