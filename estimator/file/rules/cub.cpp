#include "estimator/file/rules/cub.h"

#include <algorithm>
#include <initializer_list>

#include "estimator/file/phantom/linked_release.h"
#include "estimator/file/rules/kit.h"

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

/// Items per thread block of a sort, by the bytes of its keys and values.
struct SortTiles {
  int64_t narrow_pairs = 0;  ///< 4 and 4.
  int64_t narrow_keys = 0;   ///< 4 and none. Where floats and integers differ, the smaller.
  int64_t wide_keys = 0;     ///< 8 and none.
  /// 1, 2, 4 and 8, with values of 8. Zero where the sort counts digits in a pass of its own, and has no tiles.
  std::array<int64_t, 4> wide_values{};
};

struct Tuning {
  int from_capability = 0;
  SortTiles sort;
  Tile unique_by_key;
  Tile unique;
  Tile sum_by_key;
  int64_t other_wide_unique_by_key = 0;
};

// CUB tunes its tiles for each architecture. These were read from the null GPU with CUDA 12.9 and 13.2.
constexpr auto kTunings = std::to_array<Tuning>({
    {100, {6528, 6912, 5760, {3456, 5632, 5376, 4608}}, {3584, 1920}, {5760, 4224}, {4480, 5888}, 2464},
    {90, {6528, 6912, 5760, {3456, 5632, 5376, 4608}}, {3584, 2240}, {6528, 4224}, {4032, 2464}, 2464},
    {86, {6528, 8064, 3840, {0, 0, 3072, 3840}}, {352, 160}, {1280, 640}, {2304, 2304}, 160},
    {80, {6528, 8064, 3840, {0, 0, 3072, 3840}}, {1408, 896}, {4608, 1920}, {3840, 2240}, 672},
    {0, {11776, 5888, 2816, {0, 0, 2816, 2816}}, {352, 160}, {1280, 640}, {2304, 2304}, 160},
});
constexpr int64_t kHalfScanTile = 3840;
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
Bytes bytes_of_parts(std::initializer_list<Bytes> parts) {
  Bytes total = kAlignment - 1;
  for (const Bytes part : parts) total += round_up(part, kAlignment);
  return total;
}

void take_parts(std::initializer_list<Bytes> parts) { raw_bytes(bytes_of_parts(parts)); }

/// The states that tiles publish for those behind them. CUB 3 aligns them once more.
Bytes tile_states(int64_t tiles, Bytes bytes_each) {
  const Bytes bytes = (tiles + kPaddingTiles) * bytes_each;
  return modelled_release().cuda.first >= 13 ? bytes_of_parts({bytes}) : bytes;
}

int64_t sort_tile(Bytes key_bytes, Bytes value_bytes) {
  const SortTiles& tiles = tuning().sort;
  if (value_bytes == 8) return tiles.wide_values.at(std::countr_zero(static_cast<std::uint64_t>(key_bytes)));
  if (value_bytes == 0 && key_bytes >= 4) return key_bytes == 4 ? tiles.narrow_keys : tiles.wide_keys;
  if (value_bytes != 4 || key_bytes != 4) doubt("a sort of these dtypes has not been compared with CUDA");
  return tiles.narrow_pairs;
}

/// A count of each digit for each block that can be resident, and one tile more for the scan over them.
Bytes digit_counts(Bytes key_bytes) {
  constexpr int64_t kBlocksPerMultiprocessor = 10;
  constexpr int64_t kScanTileOfCounts = 5632;
  const int64_t digits = key_bytes == 1 ? 32 : 128;
  return ((card().multiprocessors * kBlocksPerMultiprocessor * digits) + kScanTileOfCounts) * 8;
}

}  // namespace

void radix_sort(int64_t count, Bytes key_bytes, Bytes value_bytes, int64_t key_bits) {
  if (kSortInOneBlock.count_for(count, std::max(key_bytes, value_bytes)) <= 1) {
    raw_bytes(1);
    return;
  }
  const int64_t tile = sort_tile(key_bytes, value_bytes);
  if (tile == 0) {
    take_parts({digit_counts(key_bytes), count * key_bytes, count * value_bytes});
    return;
  }
  const int64_t passes = ceil_div(key_bits, kBitsPerPass);
  // The states that tiles publish have 28 bits for a count, so a longer array is sorted in portions.
  const int64_t portion = ((int64_t{1} << 28U) - 1) / tile * tile;
  const int64_t portions = ceil_div(count, portion);
  const Bytes histograms = portions * passes * kDigits * 8;
  const Bytes look_back = ceil_div(std::min(count, portion), tile) * kDigits * 4;
  const int64_t in_second_buffers = passes > 1 ? count : 0;
  const Bytes counters = portions * passes * 4;
  take_parts({histograms, look_back, in_second_buffers * key_bytes, in_second_buffers * value_bytes, counters});
}

void segmented_radix_sort(int64_t count, Bytes key_bytes, Bytes value_bytes) {
  take_parts({count * key_bytes, count * value_bytes});
}

void sum_by_key(int64_t count, Bytes element_bytes) {
  const int64_t tiles = tuning().sum_by_key.count_for(count, element_bytes);
  take_parts({(tiles + kPaddingTiles) * 16, tiles * element_bytes});
}

void unique(int64_t count, Bytes element_bytes) {
  take_parts({tile_states(tuning().unique.count_for(count, element_bytes), 8)});
}

void unique_by_key(int64_t count, Bytes key_bytes) {
  Tile tile = tuning().unique_by_key;
  if (modelled_release().has_other_unique_by_key_tiles) tile.wide = tuning().other_wide_unique_by_key;
  take_parts({tile_states(tile.count_for(count, key_bytes), 8), kAlignment});
}

// Each tile publishes a value and a status of the same width. Half-precision types are no numbers to CUB, so it keeps
// their statuses, partial sums and whole sums apart.
void scan(int64_t count, Bytes element_bytes) {
  if (element_bytes == 2) {
    const int64_t tiles = ceil_div(count, kHalfScanTile) + kPaddingTiles;
    take_parts({bytes_of_parts({tiles * 4, tiles * 2, tiles * 2})});
    return;
  }
  take_parts({tile_states(kScanTile.count_for(count, element_bytes), 2 * element_bytes)});
}

}  // namespace memcast::rules::cub
