#include "analysis/allocator/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <span>

#include "support/errors.h"
#include "support/text.h"

namespace memcast {
namespace {

// A smaller limit would make the shared 20 MiB segments oversize.
constexpr Bytes kLeastMaxSplitMiB = 20;

struct Setting {
  std::string_view name;
  std::string_view value;

  [[noreturn]] void refuse(std::string_view wanted) const {
    throw BadInput(fmt::format("the allocator setting '{}' does not take '{}'", name, value),
                   fmt::format("Give {}.", wanted));
  }
};

/// Commas part the settings, except inside brackets.
std::vector<Setting> split_settings(std::string_view text) {
  std::vector<Setting> settings;
  while (!trim(text).empty()) {
    const std::size_t end = text.find(',', text.find('[') < text.find(',') ? text.find(']') : 0);
    const std::string_view setting = text.substr(0, end);
    const std::size_t colon = setting.find(':');
    if (colon == std::string_view::npos) {
      throw BadInput(fmt::format("'{}' is not an allocator setting", setting),
                     "Write them as in PYTORCH_CUDA_ALLOC_CONF: expandable_segments:True,max_split_size_mb:128");
    }
    settings.push_back({trim(setting.substr(0, colon)), trim(setting.substr(colon + 1))});
    text.remove_prefix(std::min(setting.size() + 1, text.size()));
  }
  return settings;
}

/// These are for pinned host memory, for locking and for CUDA graphs.
bool changes_no_figure(const Setting& setting) {
  return setting.name.starts_with("pinned_") || setting.name == "release_lock_on_cudamalloc" ||
         setting.name == "graph_capture_record_stream_reuse" ||
         (setting.name == "backend" && setting.value == "native") ||
         (setting.name == "expandable_segments" && setting.value == "False");
}

std::size_t interval_of(Bytes size) {
  const auto mebibytes = static_cast<std::uint64_t>(std::max<Bytes>(size / kMiB, 1));
  return std::min(static_cast<std::size_t>(std::bit_width(mebibytes)), AllocatorSettings().divisions.size()) - 1;
}

/// Either one number, or `[256:1,512:2,>:8]`: the first also holds for smaller sizes, and `>` for all that are left.
/// Only such a count may be zero.
void read_divisions(const Setting& setting, std::span<Bytes> divisions) {
  constexpr std::string_view kWanted = "a power of two, or one for each size in MiB: [256:1,512:2,>:8]";
  const auto power_of_two = [&](std::string_view text) {
    const auto number = to_number<std::uint32_t>(text);
    if (!number || std::popcount(*number) > 1) setting.refuse(kWanted);
    return static_cast<Bytes>(number.value_or(0));
  };
  const auto above_zero = [&](std::string_view text) {
    if (power_of_two(text) == 0) setting.refuse(kWanted);
    return power_of_two(text);
  };
  if (!setting.value.starts_with('[') || !setting.value.ends_with(']')) {
    std::ranges::fill(divisions, above_zero(setting.value));
    return;
  }
  std::size_t done = 0;
  for (const auto& [size, count] : split_settings(setting.value.substr(1, setting.value.size() - 2))) {
    if (size == ">") {
      std::ranges::fill(divisions.subspan(std::max<std::size_t>(done, 1)), power_of_two(count));
      continue;
    }
    const std::size_t interval = interval_of(above_zero(size) * kMiB);
    std::ranges::fill(divisions.first(interval + 1).subspan(done == 0 ? 0 : interval), power_of_two(count));
    done = interval + 1;
  }
}

}  // namespace

Bytes AllocatorSettings::round(Bytes requested) const {
  const Bytes count = divisions.at(interval_of(requested));
  if (count <= 1 || requested <= round_to_block(1) * count) return round_to_block(requested);
  return round_up(requested, static_cast<Bytes>(std::bit_floor(static_cast<std::uint64_t>(requested))) / count);
}

AllocatorSettings parse_allocator_settings(std::string_view text) {
  AllocatorSettings settings{.text = std::string(text)};
  for (const Setting& setting : split_settings(text)) {
    if (setting.name == "expandable_segments") {
      if (setting.value != "True" && setting.value != "False") setting.refuse("True or False, with a capital");
      settings.expandable_segments = setting.value == "True";
    } else if (setting.name == "max_split_size_mb") {
      const Bytes mebibytes = to_number<Bytes>(setting.value).value_or(0);
      if (mebibytes < kLeastMaxSplitMiB) setting.refuse(fmt::format("a whole number from {} on", kLeastMaxSplitMiB));
      settings.max_split_size = std::min(mebibytes, kMostBytes / kMiB) * kMiB;
    } else if (setting.name == "roundup_power2_divisions") {
      read_divisions(setting, settings.divisions);
    } else if (!changes_no_figure(setting)) {
      settings.not_modelled.emplace_back(setting.name);
    }
  }
  return settings;
}

std::string bearing_settings(std::string_view text) {
  std::string kept;
  for (const Setting& setting : split_settings(text)) {
    if (!changes_no_figure(setting))
      kept += fmt::format("{}{}:{}", kept.empty() ? "" : ",", setting.name, setting.value);
  }
  std::erase(kept, ' ');
  return kept;
}

}  // namespace memcast
