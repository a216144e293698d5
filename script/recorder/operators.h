// Logs the outermost operators that use the GPU, and the nodes that backward comes to, on every thread.
#pragma once

namespace memcast {

void watch_operators();

/// With the journal locked. An operator that reads nothing on the GPU is logged only once it allocates there.
void note_allocation_by_operator();

/// By +1 and -1. Backward's thread has a line of the user's only within a module that it calls again.
void count_module_calls(int change);

}  // namespace memcast
