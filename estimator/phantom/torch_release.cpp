#include "estimator/phantom/torch_release.h"

#include <fmt/format.h>
#include <torch/version.h>

#include <algorithm>
#include <array>

namespace memcast {
namespace {

// The functional and in-place forms of a structured operator are not listed. LibTorch makes their outputs on the
// phantom device, and calls the `out` form.
constexpr auto kStructured = RuleBook::Base::kMeta;
constexpr auto kSharedWithCpu = RuleBook::Base::kHostCode;
constexpr auto kHasStandIn = RuleBook::Base::kStandIn;

constexpr auto kKernels210 = std::to_array<TorchRelease::CudaKernel>({
#include "estimator/phantom/cuda_kernels/2.10.inc"
});
constexpr auto kKernels216 = std::to_array<TorchRelease::CudaKernel>({
#include "estimator/phantom/cuda_kernels/2.16.inc"
});
constexpr auto kChecked210 = std::to_array<std::string_view>({
#include "estimator/rules/checked/2.10.inc"
});
constexpr auto kChecked216 = std::to_array<std::string_view>({
#include "estimator/rules/checked/2.16.inc"
});

/// The newest comes first.
constexpr std::array kReleases{
    TorchRelease{.version = {2, 16},
                 .cudnn_version = 92801,
                 .cub_version = 3,
                 .majors_with_large_blas_workspace = {9, 10, 11, 12},
                 .frees_blas_workspaces = true,
                 .prefers_cudnn_attention = true,
                 .prefers_oldest_segment = true,
                 .uses_cublas_lt_widely = true,
                 .fuses_attention_of_any_width = true,
                 .has_cudnn_attention_limits = true,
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
                 .draws_from_wide_weights = true,
                 .cuda_kernels = kKernels216,
                 .checked = kChecked216},
    TorchRelease{.version = {2, 10},
                 .cudnn_version = 91002,
                 .cub_version = 2,
                 .majors_with_large_blas_workspace = {9},
                 .cuda_kernels = kKernels210,
                 .checked = kChecked210},
};

constexpr std::pair kLinked{TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR};
static_assert(kLinked >= kReleases.back().version, "memcast needs LibTorch 2.10 or later");

}  // namespace

std::string TorchRelease::name() const { return fmt::format("{}.{}", version.first, version.second); }

const TorchRelease& modelled_release() {
  return *std::ranges::find_if(kReleases, [](const TorchRelease& release) { return release.version <= kLinked; });
}

std::string linked_release_name() { return TorchRelease{.version = kLinked}.name(); }

}  // namespace memcast
