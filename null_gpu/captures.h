// Which streams are being captured into a CUDA graph.
#pragma once

#include <cstdint>

namespace null_gpu {

std::size_t count_executable_graphs();

/// The number of the capture, or 0.
std::uint64_t capture_of(const void* stream);

/// A stream that waits for a captured event is captured too, until that capture ends.
void join_capture(const void* stream, std::uint64_t capture);

// The host must not wait for work that is only being captured. These give CUDA's error for that, or 0.
int check_wait_for_stream(const void* stream);
int check_wait_for_card();

}  // namespace null_gpu
