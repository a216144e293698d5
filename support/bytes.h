#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace memcast {

using Bytes = std::int64_t;

inline constexpr Bytes kKiB = 1024;
inline constexpr Bytes kMiB = 1024 * kKiB;
inline constexpr Bytes kGiB = 1024 * kMiB;

/// The most that one tensor, or all live ones together, may take: an exbibyte. Sums and roundings of sizes within
/// it cannot overflow.
inline constexpr Bytes kMostBytes = kGiB * kGiB;

constexpr std::int64_t ceil_div(std::int64_t value, std::int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr std::int64_t round_up(std::int64_t value, std::int64_t unit) { return ceil_div(value, unit) * unit; }

/// PyTorch's CUDA allocator hands out multiples of 512 bytes.
constexpr Bytes round_to_block(Bytes bytes) { return round_up(bytes, 512); }

/// Reads `8GiB`, `1.5 GB` or `4096`. Throws BadInput.
Bytes parse_bytes(std::string_view text);

/// `512 B`, `28.8 MiB`.
std::string format_bytes(Bytes bytes);

}  // namespace memcast
