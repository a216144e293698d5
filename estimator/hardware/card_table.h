// The one table of cards, which the null GPU reads too. docs/reference/cards.md says where its figures come from.
#pragma once

#include <array>

#include "support/bytes.h"

namespace memcast {

/// The fields of a Card.
struct CardRow {
  const char* key;
  int capability;
  int multiprocessors;
  int threads_per_multiprocessor;
  Bytes shared_memory_per_block;
  Bytes total;
  Bytes context;
  bool context_is_measured;
};

// A bare context grows once cuBLAS and cuDNN load their kernels: by 31 MiB on a T4, and by 153 MiB on an H100.
inline constexpr Bytes kLoadedKernels = 160 * kMiB;

// clang-format off
inline constexpr auto kCardTable = std::to_array<CardRow>({
    // key, capability, multiprocessors, threads, shared memory, total, context, measured in use
    {"t4",         75,  40, 1024,  64 * kKiB, 15'642'329'088, 135 * kMiB, true},
    {"v100-16gb",  70,  80, 2048,  96 * kKiB, 16'911'433'728, (325 * kMiB) + kLoadedKernels, false},
    {"v100-32gb",  70,  80, 2048,  96 * kKiB, 34'072'559'616, (325 * kMiB) + kLoadedKernels, false},
    {"a10g",       86,  80, 1536,  99 * kKiB, 22'503 * kMiB,  305 * kMiB, true},
    {"l4",         89,  58, 1536,  99 * kKiB, 23'612'293'120, (190 * kMiB) + kLoadedKernels, false},
    {"l40s",       89, 142, 1536,  99 * kKiB, 47'576'711'168, (423 * kMiB) + kLoadedKernels, false},
    {"a100-40gb",  80, 108, 2048, 163 * kKiB, 42'298'834'944, 940 * kMiB, true},
    {"a100-80gb",  80, 108, 2048, 163 * kKiB, 84'987'740'160, 940 * kMiB, true},
    {"h100-80gb",  90, 132, 2048, 227 * kKiB, 84'942'979'072, 670 * kMiB, true},
    {"h200",       90, 132, 2048, 227 * kKiB, 143'069 * kMiB, (517 * kMiB) + kLoadedKernels, false},
    {"b200",      100, 148, 2048, 227 * kKiB, 182'631 * kMiB, (576 * kMiB) + kLoadedKernels, false},
    {"rtx-3090",   86,  82, 1536,  99 * kKiB, 24'121 * kMiB , (256 * kMiB) + kLoadedKernels, false},
    {"rtx-4090",   89, 128, 1536,  99 * kKiB, 25'250'627'584, (384 * kMiB) + kLoadedKernels, false},
    {"rtx-5090",  120, 170, 1536,  99 * kKiB, 33'660'534'784, (500 * kMiB) + kLoadedKernels, false},
});
// clang-format on

}  // namespace memcast
