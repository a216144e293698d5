#include "estimator/phantom/torch_release.h"

#include <caffe2/core/common.h>
#include <fmt/format.h>
#include <torch/version.h>

#include <algorithm>
#include <array>

#include "support/text.h"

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

long cudnn_version_of(const std::optional<std::string>& name) {
  const auto built = caffe2::GetBuildOptions().find("CUDNN_VERSION");
  const std::string text = name.value_or(built != caffe2::GetBuildOptions().end() ? built->second : "");
  std::vector<long> parts;
  for (const std::string_view part : split(trim(text), '.')) parts.push_back(to_number<long>(part).value_or(-1));
  // PyTorch prints it as one number, and its package has a fourth part.
  if (parts.size() == 1 && parts[0] >= 90'000 && parts[0] < 1'000'000) return parts[0];
  const bool has_minor = parts.size() > 1;
  parts.resize(3);
  if (has_minor && parts[0] >= 9 && std::ranges::min(parts) >= 0 && std::ranges::max(parts) < 100) {
    return (parts[0] * 10'000) + (parts[1] * 100) + parts[2];
  }
  if (!name) return modelled_release().cudnn_version;
  throw BadInput(fmt::format("'{}' is not a version of cuDNN from 9 on", text),
                 "Write it as 9.15.1, or as torch.backends.cudnn.version() prints it.");
}

}  // namespace memcast
