#include "hardware/torch_release.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace memcast {
namespace {

constexpr auto kReleases = std::to_array<TorchRelease>({
#include "hardware/releases.inc"
});

}  // namespace

const TorchRelease& release_for(std::pair<int, int> version) {
  return *std::find_if(kReleases.rbegin(), kReleases.rend() - 1,
                       [&](const TorchRelease& release) { return release.version <= version; });
}

std::string release_name(std::pair<int, int> version) { return fmt::format("{}.{}", version.first, version.second); }

}  // namespace memcast
