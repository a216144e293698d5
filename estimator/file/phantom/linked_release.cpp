#include "estimator/file/phantom/linked_release.h"

#include <caffe2/core/common.h>
#include <fmt/format.h>
#include <torch/version.h>

#include <algorithm>

#include "support/text.h"

namespace memcast {
namespace {

constexpr std::pair kLinked{TORCH_VERSION_MAJOR, TORCH_VERSION_MINOR};
static_assert(kLinked >= std::pair(2, 10), "memcast needs LibTorch 2.10 or later");

// The functional and in-place forms of a structured operator are not listed. LibTorch makes their outputs on the
// phantom device, and calls the `out` form.
constexpr auto kStructured = RuleBook::Base::kMeta;
constexpr auto kSharedWithCpu = RuleBook::Base::kHostCode;
constexpr auto kHasStandIn = RuleBook::Base::kStandIn;

constexpr auto kKernels210 = std::to_array<CudaKernel>({
#include "estimator/file/phantom/cuda_kernels/2.10.inc"
});
constexpr auto kKernels216 = std::to_array<CudaKernel>({
#include "estimator/file/phantom/cuda_kernels/2.16.inc"
});
constexpr auto kChecked210 = std::to_array<std::string_view>({
#include "estimator/file/phantom/checked/2.10.inc"
});
constexpr auto kChecked216 = std::to_array<std::string_view>({
#include "estimator/file/phantom/checked/2.16.inc"
});

struct KernelLists {
  std::pair<int, int> version;
  std::span<const CudaKernel> all;
  std::span<const std::string_view> checked;
};

const KernelLists& modelled_lists() {
  static constexpr std::array kLists{KernelLists{{2, 10}, kKernels210, kChecked210},
                                     KernelLists{{2, 16}, kKernels216, kChecked216}};
  return *std::ranges::find(kLists, modelled_release().version, &KernelLists::version);
}

}  // namespace

std::pair<int, int> linked_version() { return kLinked; }

std::span<const CudaKernel> cuda_kernels() { return modelled_lists().all; }

std::span<const std::string_view> checked_kernels() { return modelled_lists().checked; }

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
