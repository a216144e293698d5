// What differs between releases of PyTorch, beyond the code that the linked LibTorch brings itself.
#pragma once

#include <array>
#include <string>
#include <utility>

namespace memcast {

/// A release as it was recorded on the null GPU. docs/reference/releases.md shows how to add one.
struct TorchRelease {
  std::pair<int, int> version;
  long cudnn_version = 0;  ///< The one that it comes with. Some choices of kernel depend on it.
  int cub_version = 0;     ///< The major one. It sizes the scratch of sorts and scans.
  std::array<int, 4> majors_with_large_blas_workspace{};  ///< Of the compute capability.

  // What has changed since 2.10. The rule that asks for each shows what it allocates.
  bool frees_blas_workspaces = false;   ///< After each product. Otherwise each thread keeps one for good.
  bool prefers_oldest_segment = false;  ///< Among free blocks of one size, and not the lowest address.
  bool uses_cublas_lt_widely = false;
  bool fuses_attention_of_any_width = false;
  bool has_cudnn_attention_limits = false;  ///< On dropout, and on wide heads in training. Blackwell takes more.
  bool limits_attention_to_grid =
      false;  ///< Flash and cuDNN take up to 65,535 batches and heads. The efficient kernel takes any at once.
  bool needs_aligned_attention = false;  ///< The efficient kernel, from Ampere on.
  bool broadcasts_one_key_head = false;
  bool groups_queries_in_efficient_attention = false;
  bool pads_wide_flash_heads_more = false;
  bool has_attention_seed_on_gpu = false;   ///< The unused one of a call without dropout.
  bool masks_cudnn_attention_tail = false;  ///< Without a table of lengths, where keys do not fill their last tile.
  bool has_float_group_statistics = false;
  bool skips_sums_of_single_pixels = false;
  bool packs_partial_norms = false;
  bool reduces_flags_as_bytes = false;
  bool sorts_embedding_by_used_bits = false;
  bool adds_few_embedding_rows_atomically = false;
  bool wraps_renormalized_indices = false;
  bool finds_range_in_one_pass = false;
  bool draws_from_wide_weights = false;  ///< `multinomial` sums in float32, and makes no copy.
};

/// That release, or else the latest recorded one before it. The oldest stands for those before it.
const TorchRelease& release_for(std::pair<int, int> version);

/// `2.10`.
std::string release_name(std::pair<int, int> version);

}  // namespace memcast
