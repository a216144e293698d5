// Python makes some 30,000 calls to import PyTorch, and a stop at each would add half to a short job's time. Until the
// job first changes a file, its reads need no overlay. So a preloaded library gives them a pass,
// which the filter honours.
#pragma once

#include <cstdint>

namespace memcast {

inline constexpr std::uint32_t kPassOfRead = 0x6d656d63;  ///< In the sixth argument, which these calls do not use.

/// In the scratch folder. Its one byte is `1` until then.
inline constexpr const char* kUntouchedFile = "untouched";
inline constexpr const char* kUntouchedVariable = "MEMCAST_UNTOUCHED";

}  // namespace memcast
