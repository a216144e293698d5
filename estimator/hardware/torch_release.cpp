#include "estimator/hardware/torch_release.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace memcast {
namespace {

/// The newest comes first.
constexpr std::array kReleases{
    TorchRelease{.version = {2, 16},
                 .cudnn_version = 92801,
                 .cub_version = 3,
                 .majors_with_large_blas_workspace = {9, 10, 11, 12},
                 .frees_blas_workspaces = true,
                 .prefers_oldest_segment = true,
                 .uses_cublas_lt_widely = true,
                 .fuses_attention_of_any_width = true,
                 .has_cudnn_attention_limits = true,
                 .limits_attention_to_grid = true,
                 .needs_aligned_attention = true,
                 .broadcasts_one_key_head = true,
                 .groups_queries_in_efficient_attention = true,
                 .pads_wide_flash_heads_more = true,
                 .has_attention_seed_on_gpu = true,
                 .masks_cudnn_attention_tail = true,
                 .has_float_group_statistics = true,
                 .skips_sums_of_single_pixels = true,
                 .packs_partial_norms = true,
                 .reduces_flags_as_bytes = true,
                 .sorts_embedding_by_used_bits = true,
                 .adds_few_embedding_rows_atomically = true,
                 .wraps_renormalized_indices = true,
                 .finds_range_in_one_pass = true,
                 .draws_from_wide_weights = true},
    TorchRelease{.version = {2, 10}, .cudnn_version = 91002, .cub_version = 2, .majors_with_large_blas_workspace = {9}},
};

}  // namespace

const TorchRelease& release_for(std::pair<int, int> version) {
  return *std::find_if(kReleases.begin(), kReleases.end() - 1,
                       [&](const TorchRelease& release) { return release.version <= version; });
}

std::string release_name(std::pair<int, int> version) { return fmt::format("{}.{}", version.first, version.second); }

}  // namespace memcast
