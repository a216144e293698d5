// The temporary storage of the CUB algorithms that PyTorch calls. Each function allocates and releases it.
#pragma once

#include <cstdint>

#include "support/bytes.h"

namespace memcast::rules::cub {

/// Sorts by the low `key_bits` of each key. The values are as wide as the keys.
void radix_sort_pairs(std::int64_t count, Bytes key_bytes, std::int64_t key_bits);

void unique_by_key(std::int64_t count, Bytes key_bytes);
void scan(std::int64_t count, Bytes element_bytes);

}  // namespace memcast::rules::cub
