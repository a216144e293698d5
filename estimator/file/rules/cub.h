// The temporary storage of the CUB algorithms that PyTorch calls. Each function allocates and releases it.
#pragma once

#include <cstdint>

#include "support/bytes.h"

namespace memcast::rules::cub {

/// Sorts by the low `key_bits` of each key. Keys alone have values of no bytes.
void radix_sort(std::int64_t count, Bytes key_bytes, Bytes value_bytes, std::int64_t key_bits);
void segmented_radix_sort(std::int64_t count, Bytes key_bytes, Bytes value_bytes);

void unique_by_key(std::int64_t count, Bytes key_bytes);
void unique(std::int64_t count, Bytes element_bytes);

/// The keys and the sums are of one width.
void sum_by_key(std::int64_t count, Bytes element_bytes);
void scan(std::int64_t count, Bytes element_bytes);

}  // namespace memcast::rules::cub
