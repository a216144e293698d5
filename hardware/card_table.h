// The one table of cards, which the null GPU reads too. docs/reference/cards.md says where its figures come from.
#pragma once

#include <array>
#include <cstddef>

#include "support/bytes.h"

namespace memcast {

inline constexpr std::array kCapabilities{70, 75, 80, 86, 89, 90, 100, 103, 120};

struct CardRow {
  const char* key;
  int capability;
  int multiprocessors;
  Bytes total;
  const char* names = "";  ///< As nvidia-smi prints them, where the key is not just that. `|` parts them.
  Bytes bare_context = 0;  ///< From public logs, where they have it.
  Bytes context_in_use = 0;

  [[nodiscard]] constexpr bool has_large_multiprocessors() const {
    return capability % 10 == 0 ? capability < 120 : capability == 103;
  }

  [[nodiscard]] constexpr int threads_per_multiprocessor() const {
    if (capability == 75) return 1024;
    return has_large_multiprocessors() ? 2048 : 1536;
  }

  [[nodiscard]] constexpr Bytes shared_memory_per_block() const {
    if (capability < 80) return (capability == 70 ? 96 : 64) * kKiB;
    if (!has_large_multiprocessors()) return 99 * kKiB;
    return (capability == 80 ? 163 : 227) * kKiB;
  }
};

/// The first rows are the cards that most people rent or own. A search over cards tries only those.
inline constexpr std::size_t kUsualCards = 14;

// clang-format off
inline constexpr auto kCardTable = std::to_array<CardRow>({
    // key, capability, multiprocessors, total, names, context when bare and in use
    {"t4",         75,  40, 15'642'329'088, "", 0, 135 * kMiB},
    {"v100-16gb",  70,  80, 16'911'433'728, "V100-PCIE-16GB"},
    {"v100-32gb",  70,  80, 34'072'559'616, "V100-PCIE-32GB|V100-SXM2-32GB-LS"},
    {"a10g",       86,  80, 22'503 * kMiB,  "", 0, 305 * kMiB},
    {"l4",         89,  58, 23'612'293'120},
    {"l40s",       89, 142, 47'576'711'168},
    {"a100-40gb",  80, 108, 42'298'834'944, "A100-PCIE-40GB", 0, 940 * kMiB},
    {"a100-80gb",  80, 108, 84'987'740'160, "A100 80GB PCIe|A800 80GB PCIe|A800-SXM4-80GB", 0, 940 * kMiB},
    {"h100-80gb",  90, 132, 84'942'979'072, "H800", 0, 670 * kMiB},
    {"h200",       90, 132, 143'069 * kMiB, "H200 NVL"},
    {"b200",      100, 148, 182'631 * kMiB},
    {"rtx-3090",   86,  82, 24'121 * kMiB,  "", 256 * kMiB},
    {"rtx-4090",   89, 128, 25'250'627'584, "", 384 * kMiB},
    {"rtx-5090",  120, 170, 33'660'534'784, "", 500 * kMiB},

    {"a10",        86,  72, 22'513 * kMiB},
    {"a30",        80,  56, 24'164 * kMiB},
    {"a40",        86,  84, 45'416 * kMiB},
    {"l20",        89,  92, 45'457 * kMiB},
    {"l40",        89, 142, 45'382 * kMiB},
    {"h20",        90,  78, 97'285 * kMiB},
    {"h100-pcie",  90, 114, 81'008 * kMiB},
    {"h100-nvl",   90, 132, 95'248 * kMiB},

    {"rtx-a4000",     86,  48, 15'933 * kMiB},
    {"rtx-a5000",     86,  64, 24'114 * kMiB},
    {"rtx-a6000",     86,  84, 48'506 * kMiB},
    {"rtx-6000-ada",  89, 142, 48'506 * kMiB, "RTX 6000 Ada Generation"},
    {"rtx-pro-6000", 120, 188, 97'247 * kMiB,
     "RTX PRO 6000 Blackwell Workstation Edition|RTX PRO 6000 Blackwell Max-Q Workstation Edition|"
     "RTX PRO 6000 Blackwell Server Edition"},

    {"rtx-2080-ti",       75, 68, 10'825 * kMiB},
    {"rtx-3060-8gb",      86, 28,  7'753 * kMiB},
    {"rtx-3060-12gb",     86, 28, 11'931 * kMiB},
    {"rtx-3070",          86, 46,  7'753 * kMiB},
    {"rtx-3090-ti",       86, 84, 24'112 * kMiB},
    {"rtx-4060",          89, 24,  7'835 * kMiB},
    {"rtx-4060-ti-8gb",   89, 34,  7'753 * kMiB},
    {"rtx-4060-ti-16gb",  89, 34, 15'943 * kMiB},
    {"rtx-4070",          89, 46, 11'850 * kMiB},
    {"rtx-4070-ti",       89, 60, 11'850 * kMiB},
    {"rtx-4070-ti-super", 89, 66, 15'933 * kMiB},
    {"rtx-4080",          89, 76, 15'945 * kMiB},
    {"rtx-5060-ti-8gb",  120, 36,  7'753 * kMiB},
    {"rtx-5060-ti-16gb", 120, 36, 15'825 * kMiB},
    {"rtx-5070",         120, 48, 11'765 * kMiB},
    {"rtx-5070-ti",      120, 70, 15'808 * kMiB},
    {"rtx-5080",         120, 84, 15'840 * kMiB},

    // A slice's name is its card's, and then its own.
    {"a100-40gb-mig-1g.5gb",  80, 14,  4'864 * kMiB},
    {"a100-40gb-mig-2g.10gb", 80, 28,  9'856 * kMiB},
    {"a100-40gb-mig-3g.20gb", 80, 42, 19'968 * kMiB},
    {"a100-40gb-mig-4g.20gb", 80, 56, 19'968 * kMiB},
    {"a100-80gb-mig-1g.10gb", 80, 14,  9'728 * kMiB},
    {"a100-80gb-mig-2g.20gb", 80, 28, 19'968 * kMiB},
    {"a100-80gb-mig-3g.40gb", 80, 42, 40'192 * kMiB},
    {"a100-80gb-mig-4g.40gb", 80, 56, 40'192 * kMiB},
    {"h100-80gb-mig-1g.10gb", 90, 16,  9'984 * kMiB},
    {"h100-80gb-mig-1g.20gb", 90, 26, 20'096 * kMiB},
    {"h100-80gb-mig-2g.20gb", 90, 32, 20'096 * kMiB},
    {"h100-80gb-mig-3g.40gb", 90, 60, 40'192 * kMiB},
    {"h100-80gb-mig-4g.40gb", 90, 64, 40'448 * kMiB},
    {"h200-mig-1g.18gb",      90, 16, 16'384 * kMiB},
    {"h200-mig-2g.35gb",      90, 32, 33'280 * kMiB},
    {"h200-mig-3g.71gb",      90, 60, 71'168 * kMiB},
});
// clang-format on

}  // namespace memcast
