// The release of the LibTorch that this program links. Every estimate of a file is for that one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "estimator/file/phantom/rule_book.h"
#include "hardware/torch_release.h"

namespace memcast {

std::pair<int, int> linked_version();

inline const TorchRelease& modelled_release() { return release_for(linked_version()); }

using CudaKernel = std::pair<std::string_view, RuleBook::Base>;

/// What LibTorch offers for each CUDA kernel of the modelled release, as list_cuda_kernels.py found it.
std::vector<CudaKernel> cuda_kernels();

/// Those that pass the differential test.
std::unordered_set<std::string_view> checked_kernels();

/// 91501 for `9.15.1`. Without a name, the one that the linked PyTorch was built with, or else the recorded one.
/// Throws BadInput.
long cudnn_version_of(const std::optional<std::string>& name);

}  // namespace memcast
