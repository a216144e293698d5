// Logs what PyTorch's CUDA allocator is asked for, and what it makes of that.
#pragma once

#include <string>

namespace memcast {

/// Once CUDA has started. False if PyTorch is set to use another allocator than its own.
bool watch_allocations();

/// Logs what is still owed of the last allocation, and the allocator's settings.
void finish_allocations();

}  // namespace memcast
